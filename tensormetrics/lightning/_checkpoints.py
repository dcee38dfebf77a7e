"""Save the state of all ranks as one, and restore it."""

from typing import Any

from torch import Tensor
from torchmetrics import Metric, MetricCollection

from tensormetrics._suite import Suite


def merged_state(metrics: MetricCollection) -> dict[str, Any]:
    """Return the `state_dict` of all ranks together. Every rank must call this."""
    # Wrappers and arithmetic keep their state in inner metrics, which their `sync` leaves alone.
    parts = [m for top in metrics.values(False) for m in top.modules() if isinstance(m, Metric)]
    if isinstance(metrics, Suite):
        metrics.sync()
    for part in parts:
        if not part._is_synced:
            part.sync()
    try:
        return metrics.state_dict()
    finally:
        if isinstance(metrics, Suite):
            metrics.unsync(any(part._is_synced for part in parts))
        for part in parts:
            part.unsync(part._is_synced)


def restore(metrics: MetricCollection, saved: dict[str, Any]) -> None:
    # A sync joins the lists of torchmetrics' own metrics into tensors, which could not grow.
    lists = {key for key, value in metrics.state_dict().items() if isinstance(value, list)}
    metrics.load_state_dict(
        {k: [v] if k in lists and isinstance(v, Tensor) else v for k, v in saved.items()}
    )
