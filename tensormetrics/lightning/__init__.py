"""A callback that logs metrics, for `lightning` and `pytorch_lightning`."""

from tensormetrics.lightning._callback import MetricsCallback

__all__ = ["MetricsCallback"]
