"""A model whose inputs are its predictions, and quiet trainers for it."""

import lightning
import torch
from torch.utils.data import DataLoader, TensorDataset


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
