"""Count what a rank sends."""

from collections import Counter
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class Traffic(TorchDispatchMode):
    """`calls` counts each kind of collective, and `bytes` what this rank puts into them."""

    def __init__(self) -> None:
        super().__init__()
        self.calls: Counter[str] = Counter()
        self.bytes = 0

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if op.namespace == "c10d":
            name = op.overloadpacket.__name__
            self.calls[name] += 1
            sent = tree_leaves(args[1] if name == "allgather_" else args[0])
            self.bytes += sum(leaf.nbytes for leaf in sent if isinstance(leaf, torch.Tensor))
        return op(*args, **kwargs or {})
