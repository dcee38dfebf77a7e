"""Train two small Lightning models on a long-tailed cut of scikit-learn's digits.

One names the digit, and logs its metrics through the callback. The other tags it (even, above four,
has a loop), and logs with `self.log`. The best checkpoints are then reported on held-out images.
"""

import argparse
import logging
import warnings
from pathlib import Path

import lightning as L
import numpy as np
import torch
from lightning.pytorch.callbacks import ModelCheckpoint
from lightning.pytorch.loggers import CSVLogger
from lightning.pytorch.utilities.warnings import PossibleUserWarning
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

import tensormetrics as tm
from tensormetrics.lightning import MetricsCallback

DIGITS = 10
TAGS = {"even": [0, 2, 4, 6, 8], "above four": [5, 6, 7, 8, 9], "has a loop": [0, 6, 8, 9]}


class Classifier(L.LightningModule):
    def __init__(self, outputs, loss):
        super().__init__()
        self.network = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))
        self.loss = loss

    def training_step(self, batch):
        images, target = batch
        return self.loss(self.network(images), target)

    def validation_step(self, batch):
        images, target = batch
        return {"preds": self.network(images), "target": target}

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


class Tagger(Classifier):
    def __init__(self):
        super().__init__(len(TAGS), nn.BCEWithLogitsLoss())
        self.metrics = tm.MultilabelMetrics(len(TAGS), input_format="logits", prefix="val/")

    def validation_step(self, batch):
        images, target = batch
        self.metrics.update(self.network(images), target)
        for key, metric in self.metrics.items():  # or `self.log_dict(self.metrics)`
            # Given the metric itself, Lightning computes it over the epoch and then resets it.
            self.log(key, metric)


def long_tailed_digits():
    """Return images, digits and the rows of three splits. Nines are a tenth as common as zeros."""
    images, digits = load_digits(return_X_y=True)
    rng = np.random.default_rng(0)
    splits = [[], [], []]
    for digit in range(DIGITS):
        rows = rng.permutation(np.flatnonzero(digits == digit))[: round(175 * 0.1 ** (digit / 9))]
        parts = np.split(rows, [len(rows) // 2, 3 * len(rows) // 4])
        for split, part in zip(splits, parts, strict=True):
            split.extend(part.tolist())
    return torch.tensor(images / 16, dtype=torch.float32), torch.tensor(digits), splits


def best_test_logits(name, model, callbacks, monitor, images, target, splits, args):
    train, val = (TensorDataset(images[rows], target[rows]) for rows in splits[:2])
    checkpoint = ModelCheckpoint(monitor=monitor, mode="max")
    trainer = L.Trainer(
        max_epochs=args.epochs,
        devices=1,
        callbacks=[*callbacks, checkpoint],
        logger=CSVLogger(args.out, name),
        num_sanity_val_steps=0,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, DataLoader(train, 32, shuffle=True), DataLoader(val, 64))
    print(f"\n{name}: best {monitor} {checkpoint.best_model_score:.4f}")
    print(f"kept in {checkpoint.best_model_path}\n")
    model.load_state_dict(torch.load(checkpoint.best_model_path)["state_dict"])
    return model.cpu().network(images[splits[2]])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=20)
    parser.add_argument("--out", default="lightning_logs", help="folder for logs and checkpoints")
    args = parser.parse_args()
    logging.getLogger("lightning.pytorch").setLevel(logging.WARNING)
    warnings.simplefilter("ignore", PossibleUserWarning)  # advice meant for larger data
    warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's own use of torch
    L.seed_everything(0, verbose=False)

    images, digits, splits = long_tailed_digits()
    tags = torch.stack([torch.isin(digits, torch.tensor(tag)) for tag in TAGS.values()], 1).float()
    test = splits[2]

    model = Classifier(DIGITS, nn.CrossEntropyLoss())
    callback = MetricsCallback(tm.MulticlassMetrics(DIGITS, input_format="logits"))
    logits = best_test_logits("digits", model, [callback], "val/mauc", images, digits, splits, args)
    report = tm.multiclass_report(logits, digits[test], input_format="logits")
    print(report)
    picture = Path(args.out) / "confusion_matrix.png"
    report.figures()["confusion_matrix"].savefig(picture, dpi=80)
    print(f"Drawn in {picture}")

    logits = best_test_logits("tags", Tagger(), [], "val/sample_f1", images, tags, splits, args)
    print(tm.multilabel_report(logits, tags[test], class_names=list(TAGS), input_format="logits"))


if __name__ == "__main__":
    main()
