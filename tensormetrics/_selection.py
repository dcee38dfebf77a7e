"""Which metrics a suite or a report holds, and which of its options each one takes."""

from collections.abc import Sequence
from typing import Any

from tensormetrics import functional

MULTICLASS = ("precision", "recall", "f1", "accuracy", "gmean", "mcc", "mmcc", "mauc")
MULTICLASS_EXTRAS = ("ovr_auc", "confusion_matrix")
MULTILABEL = (
    *("hamming_loss", "sample_jaccard", "sample_precision"),
    *("sample_recall", "sample_f1", "subset_accuracy"),
)
AUCS = ("mauc", "ovr_auc")

# Values that suit some metrics that have the option, but not these, which keep their default.
_DECLINED: dict[tuple[str, str], tuple[Any, ...]] = {
    ("mauc", "average"): ("auto", "binary", "micro"),
    ("ovr_auc", "average"): ("auto", "binary", "micro"),
    ("mmcc", "average"): ("auto", "binary", "micro", "weighted"),
    ("mmcc", "zero_division"): (1,),
    ("mcc", "zero_division"): (1,),
}


def check_keys(
    metrics: Sequence[str] | None, default: Sequence[str], extras: Sequence[str] = ()
) -> list[str]:
    keys = list(default if metrics is None else [metrics] if isinstance(metrics, str) else metrics)
    allowed = [*default, *extras]
    if not keys or any(not isinstance(key, str) or key not in allowed for key in keys):
        raise ValueError(f"`metrics` must list some of {', '.join(allowed)}; got {metrics!r}.")
    return list(dict.fromkeys(keys))


def default_options(key: str) -> dict[str, Any]:
    defaults = getattr(functional, key).__kwdefaults__
    return {name: defaults[name] for name in defaults if name not in ("sample_weight", "progress")}


def options_for(key: str, shared: dict[str, Any]) -> dict[str, Any]:
    """Return all of a metric's options, given those that it shares with others."""
    options = default_options(key)
    for name in options.keys() & shared.keys():
        if not any(shared[name] == value for value in _DECLINED.get((key, name), ())):
            options[name] = shared[name]
    return options


def options_among(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return those of a function's arguments that are options of some metric."""
    names = {name for key in functional.__all__ for name in default_options(key)}
    return {name: value for name, value in arguments.items() if name in names}
