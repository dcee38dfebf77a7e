"""One call of a metric function: from its arguments to its value."""

import functools
from typing import Any

import torch
from torch import Tensor

from tensormetrics import _definitions
from tensormetrics._evaluation import Definition, quiet_arithmetic, untraced
from tensormetrics._inputs.sizes import infer_size
from tensormetrics._inputs.sources import Source

_PLAIN_TYPES = frozenset([str, int, float, type(None), torch.device])
_cached_definition = functools.lru_cache(maxsize=128, typed=True)(_definitions.by_key)


def evaluate(key: str, arguments: dict[str, Any]) -> Tensor:
    if torch.compiler.is_compiling():
        return untraced(evaluate, key, arguments)
    definition, source = prepare(key, **arguments)
    with quiet_arithmetic():
        summary = definition.statistic.summarise_source(source)
        if definition.omits_absent:
            definition.warn(key, summary, set(), stacklevel=3)
        return definition.value(summary)


def prepare(
    key: str,
    preds: Any,
    target: Any,
    sample_weight: Any,
    progress: bool,
    num_classes: int | None = None,
    num_labels: int | None = None,
    **options: Any,
) -> tuple[Definition, Source]:
    source = Source(preds, target, sample_weight, progress)
    size = num_labels if num_classes is None else num_classes
    if size is None:
        size = infer_size(_definitions.BY_KEY[key][0], source, options["ignore_index"])
    # An array might change between calls, and its identity would not show that.
    is_plain = _PLAIN_TYPES.issuperset(map(type, [size, *options.values()]))
    define = _cached_definition if is_plain else _definitions.by_key
    return define(key, size, source.device, **options), source
