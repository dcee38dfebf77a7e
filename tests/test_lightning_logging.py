"""`self.log` with real trainers."""

import pytest

import tensormetrics as tm
from tests.lightning_runs import Echo, loader, trainer
from tests.table import SIZE, each_statistic, multiclass, suite_values

pytestmark = pytest.mark.usefixtures("cpu_path")


class Logging(Echo):
    def __init__(self, metric):
        super().__init__()
        self.train_metric, self.val_metric = metric, metric.clone()

    def training_step(self, batch, batch_idx):
        self.train_metric(*batch)
        self.log("train", self.train_metric, on_step=True, on_epoch=True)
        return self.unused**2

    def validation_step(self, batch, batch_idx):
        self.val_metric.update(*batch)
        self.log("val", self.val_metric)


@each_statistic
@pytest.mark.parametrize("precision", ["32-true", "bf16-true"])
@pytest.mark.filterwarnings("ignore::tensormetrics.AbsentClassWarning")
def test_logged_values_after_validate_then_fit(row, precision):
    train, val = row.data(1024), row.data(1024, seed=1)
    model, run = Logging(row.cls(SIZE)), trainer(precision=precision, max_epochs=2)
    run.validate(model, loader(*train, batch_size=128), verbose=False)
    run.fit(model, loader(*train, batch_size=128), loader(*val, batch_size=128))
    expected = {
        "train_step": row.function(train[0][-128:], train[1][-128:]),
        "train_epoch": row.function(*train),
        "val": row.function(*val),
    }
    for key, value in expected.items():
        assert run.logged_metrics[key].item() == pytest.approx(value.item(), abs=1e-6)


class LoggingSuites(Echo):
    def __init__(self):
        super().__init__()
        names = ["a.b", "c", "d", "e", "f"]
        self.train_suite = tm.MulticlassMetrics(SIZE, per_class=True, class_names=names)
        self.val_suite = self.train_suite.clone(prefix="val/")

    def training_step(self, batch, batch_idx):
        self.train_suite(*batch)
        assert len(self.train_suite.compute_groups) == 3
        self.log_dict(self.train_suite, on_step=True, on_epoch=True)
        return self.unused**2

    def validation_step(self, batch, batch_idx):
        self.val_suite.update(*batch)
        self.log_dict(self.val_suite)


def test_log_dict_of_a_suite():
    train, val = multiclass(512, SIZE), multiclass(512, SIZE, seed=1)
    model, run = LoggingSuites(), trainer(max_epochs=2)
    run.fit(model, loader(*train, batch_size=128), loader(*val, batch_size=128))
    last = [tensor[-128:] for tensor in train]
    for data, name in [(last, "{}_step"), (train, "{}_epoch"), (val, "val/{}")]:
        expected = suite_values(tm.MulticlassMetrics(SIZE), *data)
        expected["recall/a.b"] = tm.functional.recall(*data, average=None)[0]
        for key, value in expected.items():
            assert run.logged_metrics[name.format(key)].item() == pytest.approx(value.item())
    assert not model.val_suite["val/mauc"].update_called
