"""Save the state of all ranks as one, and restore it."""

from typing import Any

from torch import Tensor
from torchmetrics import MetricCollection

from tensormetrics._suite import Suite


def merged_state(metrics: MetricCollection) -> dict[str, Any]:
    """Return the `state_dict` of all ranks together. Every rank must call this."""
    parts: list[Any] = [metrics] if isinstance(metrics, Suite) else list(metrics.values(False))
    for part in parts:
        part.sync()
    try:
        return metrics.state_dict()
    finally:
        for part in parts:
            part.unsync(any(getattr(module, "_is_synced", False) for module in part.modules()))


def restore(metrics: MetricCollection, saved: dict[str, Any]) -> None:
    # A sync joins the lists of torchmetrics' own metrics into tensors, which could not grow.
    lists = {key for key, value in metrics.state_dict().items() if isinstance(value, list)}
    metrics.load_state_dict(
        {k: [v] if k in lists and isinstance(v, Tensor) else v for k, v in saved.items()}
    )
