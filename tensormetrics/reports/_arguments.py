"""The arguments that reports, comparisons and threshold tuning share."""

import numbers
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import torch
from torch import Tensor

from tensormetrics import _selection, functional
from tensormetrics._inputs.arrays import as_tensor
from tensormetrics._inputs.options import (
    check_choice,
    check_class_names,
    check_fraction,
    check_integer,
)
from tensormetrics._inputs.readers import Reader
from tensormetrics._inputs.sources import Source

WeightKind = Literal["auto", "counts", "sampling"]


def check_level(ci: float | None, seed: int) -> None:
    check_integer(seed, "seed", 0, 2**64 - 1)
    if ci is not None and check_fraction(ci, "ci") in (0, 1):
        raise ValueError(f"`ci` must lie between 0 and 1, such as 0.95, got {ci!r}.")


def scalar_metric(metric: Any, options: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Return the key of a metric, given that or its function, and all of its options."""
    key = getattr(metric, "__name__", metric)
    check_choice(key, "metric", [name for name in functional.__all__ if name != "confusion_matrix"])
    defaults = _selection.default_options(key)
    size_name = "num_labels" if key in _selection.MULTILABEL else "num_classes"
    if unknown := options.keys() - {*defaults, size_name}:
        raise TypeError(f"{key} has no option {', '.join(sorted(unknown))}.")
    check_scalar(options.get("average", "auto"))
    if options.get("bins") is not None:
        raise ValueError("An interval for an AUC needs the exact scores. Leave out `bins`.")
    return key, defaults | options


def check_scalar(average: Any) -> None:
    if average is None:
        raise ValueError("`average=None` gives a value for each class, but one value is needed.")


def stated_to_count(kind: WeightKind) -> bool | None:
    """Whether weights count rows, or None if that depends on their being whole."""
    check_choice(kind, "weight_kind", ("auto", "counts", "sampling"))
    return None if kind == "auto" else kind == "counts"


def weights_count_rows(source: Source, reader: Reader, kind: WeightKind) -> bool:
    stated = stated_to_count(kind)
    if source.weight is None:
        return True
    if stated is not None:
        return stated
    weights = (batch.weight for batch in source.batches(reader) if batch.weight is not None)
    return not any(weight.double().frac().nan_to_num().any() for weight in weights)


def with_squared_weights(source: Source) -> Source:
    assert source.weight is not None
    weight = as_tensor(source.weight, "sample_weight", source.device).double().square()
    return Source(source.preds, source.target, weight, source.progress)


def in_order_of(names: Sequence[Any] | None, table: Any) -> Any:
    """Return a data frame whose columns are exactly `names` in that order, and all else as is."""
    if names is None:
        return table
    check_class_names(names, len(names))
    columns = list(getattr(table, "columns", ()))
    is_named = len(columns) == len(names) and set(columns) == set(names)
    return table[list(names)] if is_named else table


def encode_target(target: Any, class_names: Sequence[Any] | None) -> Any:
    names = [] if class_names is None else np.asarray(class_names, dtype=object).tolist()
    are_numbers = all(isinstance(name, numbers.Real) for name in names)
    if are_numbers and names != list(range(len(names))) and not is_text(target):
        raise ValueError(
            "`class_names` holds numbers other than 0, 1, 2, ..., so a label could be a name or a "
            "position. If labels are names, pass them as text, with `.astype(str)`. If they are "
            "positions, pass the names as text."
        )
    return encode(target, "target", class_names)


def encode(labels: Any, name: str, class_names: Sequence[Any] | None) -> Any:
    """Return text labels as positions in `class_names`, and anything else as it is."""
    if not is_text(labels):
        return labels
    if class_names is None:
        raise ValueError(f"`{name}` holds text. Pass `class_names`, in the order of the classes.")
    array = np.asarray(labels)
    positions = {str(text): position for position, text in enumerate(class_names)}
    try:
        codes = np.fromiter(map(positions.__getitem__, array.flat), np.int32, array.size)
    except KeyError as error:
        label = error.args[0]
        label = label.item() if isinstance(label, np.generic) else label
        raise ValueError(f"`{name}` holds {label!r}, which is not among `class_names`.") from None
    return codes.reshape(array.shape)


def is_text(labels: Any) -> bool:
    if isinstance(labels, Tensor) or (isinstance(labels, list) and _holds_tensors(labels)):
        return False
    try:
        array = np.asarray(labels)
    except ValueError:  # ragged, which the reader says with the argument's name
        return False
    is_mixed = array.dtype == object and any(isinstance(item, str) for item in array.flat)
    return is_mixed or array.dtype.kind in "UT"


def to_numpy(summary: Any) -> Any:
    fields = summary if isinstance(summary, tuple) else vars(summary).values()
    return type(summary)(*(f.cpu().numpy() if isinstance(f, Tensor) else f for f in fields))


def _holds_tensors(items: list[Any]) -> bool:
    return bool(items) and torch.is_tensor(items[0])
