"""`MetricsCallback` with real trainers."""

import lightning
import pytest
import pytorch_lightning
import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import TensorBoardLogger
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.data import BatchSampler, DataLoader, DistributedSampler
from torchmetrics.classification import MulticlassAUROC

import tensormetrics as tm
from tensormetrics import functional as F
from tensormetrics.lightning import MetricsCallback
from tensormetrics.lightning._loaders import check_not_padded, real_rows
from tests.lightning_runs import Echo, Steps, assert_logged, loader, resumed_loader, trainer
from tests.table import SIZE, multiclass, multilabel, weights

ALL_STAGES = ("train", "val", "test")
SUITE = tm.MulticlassMetrics(SIZE)
TRAIN, VAL = multiclass(160, SIZE), multiclass(101, SIZE, seed=1)


@pytest.mark.parametrize("precision", ["32-true", "bf16-mixed", "bf16-true"])
@pytest.mark.parametrize("package", [lightning, pytorch_lightning])
def test_validate_then_fit_then_test(package, precision, cpu_path):
    model = type("Model", (Steps, package.LightningModule), {})()
    callbacks = [MetricsCallback(SUITE, stages=ALL_STAGES)]
    run = trainer(
        package, callbacks=callbacks, precision=precision, max_epochs=2, accumulate_grad_batches=3
    )
    assert_logged(run.validate(model, loader(*TRAIN), verbose=False)[0], "val", SUITE, *TRAIN)
    run.fit(model, loader(*TRAIN), loader(*VAL))
    assert_logged(run.callback_metrics, "train", SUITE, *TRAIN)
    assert_logged(run.callback_metrics, "val", SUITE, *VAL)
    assert_logged(run.test(model, loader(*VAL), verbose=False)[0], "test", SUITE, *VAL)


class History(lightning.Callback):
    def __init__(self):
        self.seen = []

    def on_validation_end(self, trainer, pl_module):
        self.seen.append(dict(trainer.callback_metrics))


def test_sanity_checks_never_count_and_validation_within_an_epoch():
    history = History()
    run = trainer(callbacks=[MetricsCallback(SUITE), history], val_check_interval=5)
    run.fit(Echo(), loader(*TRAIN), loader(*VAL))
    sanity, *real = history.seen
    assert not sanity
    assert len(real) == 2
    for logged in real:
        assert_logged(logged, "val", SUITE, *VAL)
    assert "train/mauc" not in run.callback_metrics


@pytest.mark.parametrize("names", [("0", "1"), ("home", "away")])
def test_several_loaders(names):
    loaders = [loader(*TRAIN), loader(*VAL)]
    run = trainer(callbacks=[MetricsCallback(SUITE)])
    run.fit(
        Echo(), loader(*TRAIN), loaders if "0" in names else dict(zip(names, loaders, strict=True))
    )
    assert_logged(run.callback_metrics, f"val/{names[0]}", SUITE, *TRAIN)
    assert_logged(run.callback_metrics, f"val/{names[1]}", SUITE, *VAL)


class Peaking(Echo):
    """Its predictions are at their best in the second epoch."""

    def validation_step(self, batch, batch_idx):
        return {"preds": batch[0] if self.current_epoch == 1 else 1 - batch[0], "target": batch[1]}


def test_checkpoints_and_early_stopping_see_this_epoch(tmp_path):
    best = ModelCheckpoint(tmp_path, monitor="val/mauc", mode="max")
    stop = EarlyStopping("val/mauc", mode="max", patience=2)
    callbacks = [stop, best, MetricsCallback(SUITE)]
    run = trainer(callbacks=callbacks, max_epochs=9, enable_checkpointing=True)
    run.fit(Peaking(), loader(*TRAIN), loader(*VAL))
    assert "epoch=1-" in best.best_model_path
    assert stop.stopped_epoch == 3


def test_weights_and_a_picking_function():
    data, suite = (*multilabel(50, SIZE), weights(50)), tm.MultilabelMetrics(SIZE)
    for pick in (None, lambda outputs, batch: (outputs["preds"], *batch[1:])):
        run = trainer(callbacks=[MetricsCallback(suite, pick)])
        (logged,) = run.validate(Echo(), loader(*data), verbose=False)
        assert_logged(logged, "val", suite, *data[:2], sample_weight=data[2])


@pytest.mark.parametrize("returned", [None, torch.zeros(()), {"logits": 1}])
def test_a_step_without_predictions_is_told_what_to_return(returned):
    model = type("Model", (Echo,), {"validation_step": lambda self, batch: returned})()
    with pytest.raises(TypeError, match=r'validation_step.*return \{"preds": logits, "target"'):
        trainer(callbacks=[MetricsCallback(SUITE)]).fit(model, loader(*TRAIN), loader(*VAL))


@pytest.mark.parametrize("stop", [4, 10])
def test_resume_within_an_epoch(stop, tmp_path):
    def run(**options):
        metrics = [SUITE, [tm.MCC(SIZE), MulticlassAUROC(SIZE)]]
        callbacks = [MetricsCallback(each, stages="train") for each in metrics]
        saver = ModelCheckpoint(tmp_path, "{step}", every_n_train_steps=1, save_top_k=-1)
        return trainer(callbacks=[*callbacks, saver], enable_checkpointing=True, **options)

    run().fit(Echo(), resumed_loader(*TRAIN))
    path = tmp_path / f"step={stop}.ckpt"
    assert len(torch.load(path, weights_only=True)["callbacks"]) == 3
    resumed = run(max_epochs=1 if stop < 10 else 2)
    resumed.fit(Echo(), resumed_loader(*TRAIN), ckpt_path=path)
    assert_logged(resumed.callback_metrics, "train", SUITE, *TRAIN)
    theirs = resumed.callback_metrics["train/MulticlassAUROC"].item()
    assert theirs == pytest.approx(F.ovr_auc(*TRAIN).item(), abs=1e-6)


def test_a_failed_run_leaves_nothing_behind():
    callback, spoiled = MetricsCallback(SUITE), VAL[0].clone()
    spoiled[-1] = torch.nan
    with pytest.raises(ValueError, match="NaN"):
        trainer(callbacks=[callback]).validate(Echo(), loader(spoiled, VAL[1]))
    (logged,) = trainer(callbacks=[callback]).validate(Echo(), loader(*TRAIN), verbose=False)
    assert_logged(logged, "val", SUITE, *TRAIN)


def test_figures_reach_tensorboard(tmp_path):
    logger = TensorBoardLogger(tmp_path)
    run = trainer(callbacks=[MetricsCallback(SUITE, figures=True)], logger=logger)
    run.fit(Echo(), loader(*TRAIN), loader(*VAL))
    tags = EventAccumulator(logger.log_dir).Reload().Tags()
    figures = ["confusion_matrix", "intervals", "pair_auc", "pair_mcc"]
    assert sorted(tags["images"]) == [f"val/{name}" for name in figures]
    assert "val/mauc" in tags["scalars"]


def test_figures_need_somewhere_to_go():
    with pytest.raises(ValueError, match="`figures=True` needs a logger"):
        trainer(callbacks=[MetricsCallback(SUITE, figures=True)]).validate(Echo(), loader(*VAL))
    sent = []
    callback = MetricsCallback(SUITE, figures=lambda name, figure, step: sent.append(name))
    trainer(callbacks=[callback]).validate(Echo(), loader(*VAL), verbose=False)
    assert "val/pair_auc" in sent


@pytest.mark.parametrize("samples", [1, 2, 5, 9, 12, 13])
@pytest.mark.parametrize("drop_last", [False, True])
def test_padding_is_found(samples, drop_last):
    kept = []
    for rank in range(3):
        sampler = DistributedSampler(range(samples), 3, rank, drop_last=drop_last)
        batches = DataLoader(range(samples), 2, sampler=sampler)
        for position, batch in enumerate(batches):
            tokens = batch.repeat_interleave(4)
            kept += tokens[: real_rows(batches, position, len(tokens))].tolist()
    assert len(kept) == 4 * len(set(kept)) == 4 * (samples // 3 * 3 if drop_last else samples)


def test_padding_that_cannot_be_found_is_an_error():
    class Backwards(BatchSampler):
        def __iter__(self):
            return reversed(list(super().__iter__()))

    sampler = DistributedSampler(range(7), 2, 1)
    with pytest.raises(ValueError, match="4 samples gave 7 targets"):
        real_rows(DataLoader(range(7), 4, sampler=sampler), 0, 7)
    with pytest.raises(ValueError, match="Backwards hides"):
        real_rows(DataLoader(range(7), batch_sampler=Backwards(sampler, 2, False)), 0, 2)


def test_padding_in_combined_loaders_is_refused():
    def combined(samples):
        sampler = DistributedSampler(range(samples), 2, 0)
        return [("a", [1, 2]), ("b", DataLoader(range(samples), 4, sampler=sampler))]

    check_not_padded(combined(10))
    with pytest.raises(ValueError, match=r"loader b.*drop_padding=False"):
        check_not_padded(combined(11))


def test_mistakes_show_before_training():
    with pytest.raises(ValueError, match="per_class=True"):
        MetricsCallback(tm.MulticlassMetrics(SIZE, average=None))
    run = trainer(callbacks=[MetricsCallback(SUITE)])
    with pytest.raises(ValueError, match="input_format"):
        run.fit(Echo(), loader(*TRAIN), loader(VAL[0].log(), VAL[1]))
    assert run.global_step == 0


def test_weights_are_never_dropped():
    run = trainer(callbacks=[MetricsCallback({"theirs": MulticlassAUROC(SIZE)})])
    with pytest.raises(TypeError, match="theirs takes no `sample_weight`"):
        run.validate(Echo(), loader(*VAL, weights(101)))
