"""Count what the portable path asks of a device, beside torchmetrics. It needs no GPU.

Run `python -m benchmarks.ops`. Views cost a device nothing, and are not counted.
"""

import warnings
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torchmetrics import classification as peer

import tensormetrics as tm
from benchmarks import data, tables, workflows
from tensormetrics import _kernels
from tensormetrics._inputs import faults

ROWS, WIDTH = 4096, 100
_WAITING_OPS = {"_local_scalar_dense", "nonzero", "bincount", "_unique2", "is_nonzero", "equal"}


class Work(TorchDispatchMode):
    """Counts ops, the bytes that they allocate, and those that would make the host wait."""

    def __init__(self) -> None:
        super().__init__()
        self.ops = self.bytes = self.waits = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = op(*args, **kwargs or {}), op.overloadpacket.__name__
        inputs = _storages((args, kwargs))
        made = {at: size for at, size in _storages(result).items() if at not in inputs}
        waits = name in _WAITING_OPS or (name.startswith("index") and _has_mask(args[1]))
        self.ops += waits or op._schema.is_mutable or (bool(made) and "empty" not in name)
        self.bytes += sum(made.values())
        self.waits += waits
        return result

    def __str__(self) -> str:
        return f"{self.ops:,} ops, {self.bytes / 1e6:.2f} MB, waits: {self.waits}"


def _storages(tree: Any) -> dict[int, int]:
    tensors = (leaf for leaf in tree_leaves(tree) if isinstance(leaf, torch.Tensor))
    return {t.untyped_storage().data_ptr(): t.untyped_storage().nbytes() for t in tensors}


def _has_mask(indices: Any) -> bool:
    return any(getattr(index, "dtype", None) is torch.bool for index in tree_leaves(indices))


def pairs() -> dict[str, tuple[Any, Any, Any]]:
    scores, sets = data.multiclass(ROWS, WIDTH, 0), data.multilabel(ROWS, WIDTH, 0)
    options = {"validate_args": False}
    three = tm.MulticlassMetrics(WIDTH, metrics=["precision", "recall", "mcc"])
    return {
        "recall": (tm.Recall(WIDTH), peer.MulticlassRecall(WIDTH, **options), scores),
        "MCC": (tm.MCC(WIDTH), peer.MulticlassMatthewsCorrCoef(WIDTH, **options), scores),
        "precision, recall, MCC": (three, workflows.three_counts(WIDTH), scores),
        "subset accuracy": (
            tm.SubsetAccuracy(WIDTH),
            peer.MultilabelExactMatch(WIDTH, **options),
            sets,
        ),
        "exact AUC": (tm.MAUC(WIDTH), peer.MulticlassAUROC(WIDTH, **options), scores),
        "binned AUC": (
            tm.OneVsRestAUC(WIDTH, bins=4096),
            peer.MulticlassAUROC(WIDTH, thresholds=200, **options),
            scores,
        ),
    }


def work_of(metric: Any, method: str, batch: Any) -> Work:
    metric.update(*batch)
    with Work() as work:
        getattr(metric, method)(*() if method == "compute" else batch)
    return work


def main() -> None:
    warnings.simplefilter("ignore")
    _kernels.PORTABLE_ONLY = True
    faults.raises_at_once = lambda tensor: False  # as on a GPU
    lines = [
        {
            f"{ROWS:,} x {WIDTH}": f"{name}, `{method}`",
            "ours": str(work_of(ours, method, batch)),
            "torchmetrics": str(work_of(theirs, method, batch)),
        }
        for name, (ours, theirs, batch) in pairs().items()
        for method in ("update", "forward", "compute")
    ]
    print(tables.markdown(lines))


if __name__ == "__main__":
    main()
