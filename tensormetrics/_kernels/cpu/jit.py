"""Compile a kernel for the dtypes that it meets, and keep the result on disk."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
import torch

from tensormetrics._kernels.cpu.buffers import Buffer as BufferType

Buffer = Any  # a contiguous tensor outside a kernel; flat, widened elements inside

_OPTIONS = {"error_model": "numpy", "boundscheck": False, "no_cfunc_wrapper": True}
_SCALARS = {int: numba.int64, float: numba.float64, bool: numba.boolean, type(None): numba.none}

# Numba would notice a change to a kernel's own file only, and not to the helpers that it inlines.
_SOURCES = sorted(Path(__file__).parents[1].rglob("*.py"))
_SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SOURCES))).hexdigest()[:8]


def helper(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Make `function` part of any kernel that calls it."""
    return numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS, **options)(function)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Make `function` a compiled entry point that releases the GIL.

    Its `Buffer` parameters come first, and take tensors, floats or None. The rest are annotated
    `int`, `float` or `bool`, so a call need not look at them.
    """
    annotations = [p.annotation for p in inspect.signature(function).parameters.values()]
    scalars = [_SCALARS[annotation] for annotation in annotations if annotation is not Buffer]
    buffers = len(annotations) - len(scalars)
    compiled: dict[tuple[Any, ...], Callable[..., Any]] = {}

    def launch(*args: Any) -> Any:
        kinds = tuple([getattr(arg, "dtype", None) or type(arg) for arg in args[:buffers]])
        entry = compiled.get(kinds)
        if entry is None:
            entry = compiled[kinds] = _compile(function, kinds, scalars, options)
        return entry(*args)

    return launch


def _compile(
    function: Any, kinds: tuple[Any, ...], scalars: list[Any], options: dict[str, Any]
) -> Any:
    names = [k.__name__ if k in _SCALARS else str(k).removeprefix("torch.") for k in kinds]
    buffers = [
        BufferType(name) if isinstance(kind, torch.dtype) else _SCALARS[kind]
        for kind, name in zip(kinds, names, strict=True)
    ]
    # A cache file for each variant, so that processes compiling at once cannot mix them up.
    variant = FunctionType(function.__code__, function.__globals__)
    variant.__qualname__ = "_".join([function.__name__, *names, _SOURCE_DIGEST])
    dispatcher = numba.njit(nogil=True, **_OPTIONS, **options)(variant)
    with contextlib.suppress(RuntimeError):  # no folder is writable: compile in each process
        dispatcher.enable_caching()
    return dispatcher.compile((*buffers, *scalars))
