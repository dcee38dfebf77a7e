"""What the callback needs to know about data loaders."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch.utils.data import BatchSampler, DistributedSampler

_REMEDY = "pass `drop_padding=False` to count the repeated samples"


def named_loaders(loaders: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[str, Any]]:
    """Yield each loader, in Lightning's order, with its key or position."""
    if isinstance(loaders, Mapping | list | tuple) and _holds_loaders(loaders):
        keys = loaders if isinstance(loaders, Mapping) else range(len(loaders))
        for key in keys:
            yield from named_loaders(loaders[key], (*path, str(key)))
    else:
        yield "/".join(path), loaders


def real_rows(loader: Any, position: int, rows: int) -> int:
    """Return how many of a batch's rows do not come from padding.

    `DistributedSampler` evens out the ranks by repeating a sample, as a rank's very last one.
    """
    batcher, sampler = getattr(loader, "batch_sampler", None), _distributed_sampler(loader)
    if sampler is None:
        return rows
    real = len(range(sampler.rank, len(sampler.dataset), sampler.num_replicas))
    if len(sampler) != real + 1:
        return rows
    if batcher is not None and type(batcher).__iter__ is not BatchSampler.__iter__:
        raise ValueError(
            f"`DistributedSampler` repeats a sample, and {type(batcher).__name__} hides in which "
            f"batch. Use a data set that divides evenly among the ranks, or {_REMEDY}."
        )
    size = 1 if batcher is None else batcher.batch_size
    is_last = position == real // size
    samples = real % size + 1 if is_last else size
    if rows % samples:
        raise ValueError(
            f"A batch of {samples} samples gave {rows} targets, so the sample that "
            "`DistributedSampler` repeats cannot be found. Keep samples on the first axis and "
            f"mask with `ignore_index`, or {_REMEDY}."
        )
    return rows - rows // samples if is_last else rows


def check_not_padded(loaders: list[tuple[str, Any]]) -> None:
    """A step that takes several loaders at once does not say whose samples it returns."""
    for key, loader in loaders:
        sampler = _distributed_sampler(loader)
        if sampler is not None and sampler.total_size > len(sampler.dataset):
            raise ValueError(
                f"`DistributedSampler` repeats samples of loader {key}, which cannot be found in "
                "batches that combine several loaders. Use data sets that divide evenly among the "
                f"ranks, or {_REMEDY}."
            )


def _distributed_sampler(loader: Any) -> Any:
    batcher = getattr(loader, "batch_sampler", None)
    sampler = getattr(batcher, "sampler", None) or getattr(loader, "sampler", None)
    return sampler if isinstance(sampler, DistributedSampler) else None


def _holds_loaders(items: Any) -> bool:
    values = items.values() if isinstance(items, Mapping) else items
    return all(hasattr(value, "__iter__") for value in values)
