"""A model whose inputs are its predictions, and quiet trainers for it."""

import itertools

import lightning
import pytest
import torch
from torch.utils.data import DataLoader, TensorDataset

from tests.table import suite_values


def loader(*tensors, batch_size=16):
    return DataLoader(TensorDataset(*tensors), batch_size)


def trainer(package=lightning, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    defaults = {"accelerator": "cpu", "max_epochs": 1, "enable_checkpointing": False}
    return package.Trainer(**quiet | defaults | options)


class Steps:
    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))

    def training_step(self, batch, batch_idx):
        return {"loss": self.unused**2, **self.outputs(batch)}

    def validation_step(self, batch, batch_idx, dataloader_idx=0):
        return self.outputs(batch)

    def test_step(self, batch, batch_idx, dataloader_idx=0):
        return self.outputs(batch)

    def outputs(self, batch):
        return dict(zip(["preds", "target", "sample_weight"], batch, strict=False))

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


class Echo(Steps, lightning.LightningModule):
    pass


class ResumedLoader(DataLoader):
    """Goes on from where a checkpoint left it, as torchdata's `StatefulDataLoader` does."""

    served = start = 0

    def __iter__(self):
        self.served, self.start = self.start % len(self), 0
        for batch in itertools.islice(super().__iter__(), self.served, None):
            self.served += 1
            yield batch

    def state_dict(self):
        return {"served": self.served}

    def load_state_dict(self, state):
        self.start = state["served"]


def resumed_loader(*tensors, **options):
    return ResumedLoader(TensorDataset(*tensors), 16, **options)


def assert_logged(logged, stream, suite, *data, **options):
    for key, value in suite_values(suite, *data, **options).items():
        assert float(logged[f"{stream}/{key}"]) == pytest.approx(value.item(), abs=1e-6), key
