"""Let Numba take a contiguous tensor of any dtype as a flat buffer.

Reading the address costs a tenth of `Tensor.numpy()`, works for bfloat16 and for tensors that
need gradients, and does not freeze the size of the caller's storage. Nothing checks bounds.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import NativeValue, lower_builtin, models, register_model, unbox

# Torch dtype: how an element lies in memory, and the type that a kernel sees.
_FORMATS = {
    "bool": (ir.IntType(8), types.int32),
    "int8": (ir.IntType(8), types.int32),
    "uint8": (ir.IntType(8), types.int32),
    "int16": (ir.IntType(16), types.int32),
    "uint16": (ir.IntType(16), types.int32),
    "int32": (ir.IntType(32), types.int32),
    "uint32": (ir.IntType(32), types.int64),
    "int64": (ir.IntType(64), types.int64),
    "float16": (ir.IntType(16), types.float32),
    "bfloat16": (ir.IntType(16), types.float32),
    "float32": (ir.FloatType(), types.float32),
    "float64": (ir.DoubleType(), types.float64),
}


class Buffer(types.Type):
    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        super().__init__(f"Buffer({dtype})")

    @property
    def stored(self) -> Any:
        return _FORMATS[self.dtype][0]

    @property
    def element(self) -> Any:
        return _FORMATS[self.dtype][1]

    def widen(self, builder: Any, raw: Any) -> Any:
        """Turn one stored element, or a vector of them, into what a kernel sees."""
        if self.dtype in ("float32", "float64", "int32", "int64"):
            return raw
        if self.dtype == "bool":  # any byte but zero is true
            raw = builder.icmp_unsigned("!=", raw, raw.type(0))
        extend = builder.sext if self.dtype.startswith("int") else builder.zext
        bits = extend(raw, _like(raw, ir.IntType(self.element.bitwidth)))
        if self.dtype == "bfloat16":
            return builder.bitcast(builder.shl(bits, bits.type(16)), _like(raw, ir.FloatType()))
        return _half_to_float(builder, bits) if self.dtype == "float16" else bits


def _like(value: Any, scalar: Any) -> Any:
    is_vector = isinstance(value.type, ir.VectorType)
    return ir.VectorType(scalar, value.type.count) if is_vector else scalar


def _half_to_float(builder: Any, bits: Any) -> Any:
    """Convert by integer arithmetic, since not every CPU has an instruction for it."""
    number, floats = bits.type, _like(bits, ir.FloatType())
    magnitude = builder.and_(bits, number(0x7FFF))
    is_finite = builder.icmp_unsigned("<", magnitude, number(0x7C00))
    bias = builder.select(is_finite, number(112 << 23), number(224 << 23))
    normal = builder.add(builder.shl(magnitude, number(13)), bias)
    tiny = builder.bitcast(builder.fmul(builder.sitofp(magnitude, floats), floats(2**-24)), number)
    is_tiny = builder.icmp_unsigned("<", magnitude, number(0x400))
    sign = builder.shl(builder.xor(bits, magnitude), number(16))
    return builder.bitcast(builder.or_(builder.select(is_tiny, tiny, normal), sign), floats)


@register_model(Buffer)
class _BufferModel(models.PrimitiveModel):
    def __init__(self, manager: Any, buffer: Buffer) -> None:
        super().__init__(manager, buffer, buffer.stored.as_pointer())


@unbox(Buffer)
def _unbox_tensor(buffer: Buffer, tensor: Any, c: Any) -> Any:
    address = c.pyapi.call_method(tensor, "data_ptr")
    pointer = c.builder.bitcast(c.pyapi.long_as_voidptr(address), buffer.stored.as_pointer())
    c.pyapi.decref(address)
    return NativeValue(pointer, is_error=c.pyapi.c_api_error())


@infer_global(operator.getitem)
@infer_global(operator.setitem)
class _Indexing(AbstractTemplate):
    def generic(self, args: Any, keywords: Any) -> Any:
        buffer = args[0]
        if not isinstance(buffer, Buffer):
            return None
        if len(args) == 2:
            return buffer.element(buffer, types.int64)
        return types.none(buffer, types.int64, buffer.element)


@lower_builtin(operator.getitem, Buffer, types.int64)
def _read(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return signature.args[0].widen(builder, builder.load(builder.gep(args[0], [args[1]])))


@lower_builtin(operator.setitem, Buffer, types.int64, types.Number)
def _write(context: Any, builder: Any, signature: Any, args: Any) -> None:
    builder.store(args[2], builder.gep(args[0], [args[1]]))
