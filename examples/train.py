"""Train two small Lightning models on a long-tailed cut of scikit-learn's digits.

One names the digit. The other tags it: even, above four, has a loop. Each logs six metrics every
epoch, and the best checkpoint is then scored on held-out images.
"""

import argparse
import logging
import warnings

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

DIGITS = 10
TAGS = {"even": [0, 2, 4, 6, 8], "above four": [5, 6, 7, 8, 9], "has a loop": [0, 6, 8, 9]}


class Classifier(L.LightningModule):
    def __init__(self, outputs, loss, metrics):
        super().__init__()
        self.network = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, outputs))
        self.loss = loss
        self.metrics = nn.ModuleDict(metrics)

    def training_step(self, batch):
        images, target = batch
        return self.loss(self.network(images), target)

    def validation_step(self, batch):
        self.evaluate(batch, "val")

    def test_step(self, batch):
        self.evaluate(batch, "test")

    def evaluate(self, batch, stage):
        images, target = batch
        logits = self.network(images)
        for name, metric in self.metrics.items():
            metric.update(logits, target)
            # Given the metric itself, Lightning computes it over the epoch and then resets it.
            self.log(f"{stage}/{name}", metric)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


def digit_classifier():
    metrics = {
        "precision": tm.Precision,
        "recall": tm.Recall,
        "gmean": tm.GMean,
        "mcc": tm.MCC,
        "mmcc": tm.MMCC,
        "mauc": tm.MAUC,
    }
    metrics = {name: make(DIGITS, input_format="logits") for name, make in metrics.items()}
    return Classifier(DIGITS, nn.CrossEntropyLoss(), metrics)


def tag_classifier():
    metrics = {
        "hamming_loss": tm.HammingLoss,
        "sample_jaccard": tm.SampleJaccard,
        "sample_precision": tm.SamplePrecision,
        "sample_recall": tm.SampleRecall,
        "sample_f1": tm.SampleF1,
        "subset_accuracy": tm.SubsetAccuracy,
    }
    metrics = {name: make(len(TAGS), input_format="logits") for name, make in metrics.items()}
    return Classifier(len(TAGS), nn.BCEWithLogitsLoss(), metrics)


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


def fit_and_test(name, model, monitor, images, target, splits, args):
    train, val, test = (TensorDataset(images[rows], target[rows]) for rows in splits)
    checkpoint = ModelCheckpoint(monitor=monitor, mode="max")
    trainer = L.Trainer(
        max_epochs=args.epochs,
        devices=1,
        callbacks=[checkpoint],
        logger=CSVLogger(args.out, name),
        num_sanity_val_steps=0,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, DataLoader(train, 32, shuffle=True), DataLoader(val, 64))
    (results,) = trainer.test(model, DataLoader(test, 64), ckpt_path="best", verbose=False)
    print(f"\n{name}: best {monitor} {checkpoint.best_model_score:.4f}")
    print(f"kept in {checkpoint.best_model_path}")
    for key, value in results.items():
        print(f"  {key:<24}{value:.4f}")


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
    fit_and_test("digits", digit_classifier(), "val/mauc", images, digits, splits, args)
    fit_and_test("tags", tag_classifier(), "val/sample_f1", images, tags, splits, args)


if __name__ == "__main__":
    main()
