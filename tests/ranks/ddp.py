"""Two ranks of Lightning's DDP."""

import sys
import warnings
from pathlib import Path

from lightning.pytorch.callbacks import ModelCheckpoint
from torch.utils.data import DistributedSampler

import tensormetrics as tm
from tensormetrics.lightning import MetricsCallback
from tests.lightning_runs import Echo, assert_logged, loader, resumed_loader, trainer
from tests.table import SIZE, multiclass

SUITE = tm.MulticlassMetrics(SIZE)
TRAIN, VAL = multiclass(193, SIZE), multiclass(101, SIZE, seed=1)


def two_ranks(*callbacks, **options):
    callback = MetricsCallback(SUITE, stages=("train", "val"), figures=lambda *figure: None)
    inner = MetricsCallback({"doubled": tm.Accuracy(SIZE) * 2}, stages="train")
    return trainer(devices=2, strategy="ddp", callbacks=[callback, inner, *callbacks], **options)


def padding_is_left_out():
    run, lone = two_ranks(), [tensor[:1] for tensor in VAL]
    run.fit(Echo(), loader(*TRAIN), {"all": loader(*VAL), "lone": loader(*lone)})
    assert_logged(run.callback_metrics, "train", SUITE, *TRAIN)
    assert_logged(run.callback_metrics, "val/all", SUITE, *VAL)
    assert run.callback_metrics["val/lone/accuracy"] == tm.functional.accuracy(*lone)


def a_resumed_epoch_counts_each_row_once(folder):
    def batches(run):
        return resumed_loader(*TRAIN, sampler=DistributedSampler(TRAIN[1], 2, run.global_rank))

    saver = ModelCheckpoint(folder, "{step}", every_n_train_steps=3, save_top_k=-1)
    run = two_ranks(saver, enable_checkpointing=True)
    run.fit(Echo(), batches(run))
    run = two_ranks()
    run.fit(Echo(), batches(run), ckpt_path=folder / "step=3.ckpt")
    assert_logged(run.callback_metrics, "train", SUITE, *TRAIN)
    assert run.callback_metrics["train/doubled"] == 2 * run.callback_metrics["train/accuracy"]


class Logging(Echo):
    def __init__(self):
        super().__init__()
        self.suite = SUITE.clone(prefix="logged/")

    def validation_step(self, batch, batch_idx):
        self.suite.update(*batch)
        self.log_dict(self.suite)
        return self.outputs(batch)


def log_dict_covers_all_ranks():
    even = [tensor[:100] for tensor in VAL]
    (logged,) = two_ranks().validate(Logging(), loader(*even), verbose=False)
    assert_logged(logged, "logged", SUITE, *even)


if __name__ == "__main__":
    warnings.simplefilter("ignore", tm.AbsentClassWarning)
    padding_is_left_out()
    a_resumed_epoch_counts_each_row_once(Path(sys.argv[1]))
    log_dict_covers_all_ranks()
    print("passed")
