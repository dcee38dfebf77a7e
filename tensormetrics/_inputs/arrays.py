"""Turn whatever users hold into a tensor that the kernels can read."""

from typing import Any

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

ArrayLike = Tensor | npt.ArrayLike

CPU = torch.device("cpu")
FLOAT_DTYPES = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INTEGER_RANGES = {torch.bool: (0, 1)} | {
    dtype: (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    for dtype in (
        *(torch.int8, torch.int16, torch.int32, torch.int64),
        *(torch.uint8, torch.uint16, torch.uint32),
    )
}
_READABLE_DTYPES = frozenset((*FLOAT_DTYPES, *INTEGER_RANGES))


def as_tensor(values: ArrayLike, name: str, device: torch.device) -> Tensor:
    """Return `values` as a dense tensor on `device`, sharing its memory where possible."""
    if isinstance(values, Tensor):
        tensor = values if type(values) is Tensor else values.as_subclass(Tensor)
        if tensor.device != device:
            raise ValueError(
                f"`{name}` is on {tensor.device}, but the metric works on {device}. Move the "
                "data or the metric with `.to(device)`."
            )
        if tensor.layout is not torch.strided:
            tensor = tensor.to_dense()
        elif not torch.compiler.is_compiling() and tensor.is_neg():  # its memory lacks the sign
            tensor = tensor.resolve_neg()
    else:
        tensor = torch.from_dlpack(_shareable(as_numpy(values, name))).to(device)
    return tensor if tensor.dtype in _READABLE_DTYPES else _readable(tensor, name)


def device_of(*arrays: ArrayLike | None) -> torch.device:
    """Return the device of the first tensor among `arrays`, or the CPU."""
    for array in arrays:
        if isinstance(array, Tensor):
            return array.device
    return CPU


def as_numpy(values: Any, name: str) -> npt.NDArray[Any]:
    """Return `values` as a NumPy array of numbers. An array is not copied."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(
            f"`{name}` has masked entries. Fill them, and mark their targets with `ignore_index`."
        )
    try:
        array = np.asarray(values)
        if array.dtype == object:  # pandas frames with nullable or mixed columns
            array = np.array(array.tolist())
    except (TypeError, ValueError, RuntimeError) as error:
        raise TypeError(
            f"`{name}` must be a tensor or a rectangular array of numbers, but this "
            f"{type(values).__name__} is neither ({error}). Join a list of tensors with "
            "`torch.stack` or `torch.cat`."
        ) from error
    if array.dtype.kind in "biuf":
        return array
    remedy = "Encode names as the integers 0, 1, 2, ... and drop missing values."
    if not array.ndim:
        remedy = "Pass a dense array; a SciPy sparse one has `.toarray()`."
    raise TypeError(
        f"`{name}` must hold real numbers, but this {type(values).__name__} has dtype "
        f"{array.dtype}. {remedy}"
    )


def _shareable(array: npt.NDArray[Any]) -> npt.NDArray[Any]:
    """Return `array` in a layout that torch can share, copying it only if need be."""
    dtype = array.dtype.newbyteorder("=") if array.itemsize <= 8 else np.dtype(np.float64)
    awkward = any(stride < 0 or stride % array.itemsize for stride in array.strides)
    return array.astype(dtype, copy=awkward or not array.flags.aligned)


def _readable(tensor: Tensor, name: str) -> Tensor:
    if tensor.is_floating_point():
        return tensor.float()
    if tensor.dtype is torch.uint64:
        signed = tensor.view(torch.int64)
        return torch.where(signed < 0, torch.iinfo(torch.int64).max, signed)
    raise TypeError(f"`{name}` must hold real numbers, but has dtype {tensor.dtype}.")
