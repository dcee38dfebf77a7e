"""`self.log` with real trainers."""

import pytest

from tests.lightning_runs import Echo, loader, trainer
from tests.table import SIZE, each_statistic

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
