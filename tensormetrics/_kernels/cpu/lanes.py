"""Sixteen values at a time, for loops that LLVM does not vectorise by itself.

Comparing lanes gives an integer with one bit for each lane. The IR names no instruction set:
LLVM maps it to whatever vectors the CPU has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tensormetrics._kernels.cpu.buffers import Buffer

LANES = 16
ALL_LANES = 2**LANES - 1
WORD_BITS = 56

_CACHE_LINE = 64
_PREFETCH_BYTES = 1024

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_INDICES = ir.VectorType(_INT32, LANES)


class Lanes(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Lanes({element})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        scalar = manager.lookup(lanes.element).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(scalar, LANES))


@intrinsic
def load(_: Any, buffer: Any, start: Any) -> Any:
    """Read sixteen elements."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return buffer.widen(builder, builder.load(_address(builder, buffer, *args), align=1))

    return Lanes(buffer.element)(buffer, types.int64), generate


@intrinsic
def scan(_: Any, source: Any, start: Any, stop: Any) -> Any:
    """Read sixteen elements as one step through memory, with zeros from `stop` on.

    A number as `source` stands for a buffer full of it.
    """
    if not isinstance(source, Buffer):
        return source(source, types.int64, types.int64), lambda *args: args[-1][0]

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, count = _address(builder, source, *args[:2]), builder.sub(args[2], args[1])
        vector, before = address.type.pointee, builder.block
        for offset in range(0, context.get_abi_sizeof(vector), _CACHE_LINE):
            _prefetch(builder, address, _PREFETCH_BYTES + offset)
        padded = cgutils.alloca_once(builder, vector)
        # A masked load would be simpler, but only AVX-512 has a quick one.
        with builder.if_then(builder.icmp_signed("<", count, _INT64(LANES)), likely=False):
            builder.store(vector(None), padded)
            cgutils.raw_memcpy(
                builder, padded, address, count, context.get_abi_sizeof(vector.element)
            )
            at_end = builder.block
        chosen = builder.phi(address.type)
        chosen.add_incoming(address, before)
        chosen.add_incoming(padded, at_end)
        return source.widen(builder, builder.load(chosen, align=1))

    return Lanes(source.element)(source, types.int64, types.int64), generate


@intrinsic
def prefetch(_: Any, buffer: Any, index: Any) -> Any:
    """Ask for the cache line of an element, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _prefetch(builder, builder.gep(args[0], [args[1]]), 0)
        return context.get_dummy_value()

    return types.none(buffer, types.int64), generate


@intrinsic
def keep_first(_: Any, lanes: Any, count: Any, fill: Any) -> Any:
    """Put `fill` in all but the first `count` lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kept = builder.icmp_signed("<", _INDICES(list(range(LANES))), _spread(builder, args[1]))
        return builder.select(kept, args[0], _spread(builder, args[2]))

    return lanes(lanes, types.int32, lanes.element), generate


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """Return the greater value in each lane, or NaN where either is."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        greater = _greater(builder, args[1], args[0])
        bits = ir.VectorType(ir.IntType(a.element.bitwidth), LANES)
        nan = builder.sext(_compare(builder, "!=", args[1], args[1]), bits)
        return builder.bitcast(builder.or_(builder.bitcast(greater, bits), nan), greater.type)

    return a(a, b), generate


@intrinsic
def highest(_: Any, lanes: Any) -> Any:
    """Return the greatest value among the lanes."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        best = args[0]
        for step in (8, 4, 2, 1):
            partners = _INDICES([lane ^ step for lane in range(LANES)])
            best = _greater(builder, best, builder.shuffle_vector(best, best, partners))
        return builder.extract_element(best, _INT32(0))

    return lanes.element(lanes), generate


@intrinsic
def count_bits(_: Any, bits: Any) -> Any:
    return types.int64(types.int64), lambda context, builder, signature, args: builder.ctpop(*args)


@intrinsic
def first_bit(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def bits_from(_: Any, array: Any, position: Any) -> Any:
    """Return an array's bits from `position` on. The lowest `WORD_BITS` of them are sure."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        data = context.make_array(array)(context, builder, args[0]).data
        byte = builder.gep(
            builder.bitcast(data, cgutils.voidptr_t), [builder.lshr(args[1], _INT64(3))]
        )
        word = builder.load(builder.bitcast(byte, _INT64.as_pointer()), align=1)
        return builder.lshr(word, builder.and_(args[1], _INT64(7)))

    return types.int64(array, types.int64), generate


def _address(builder: Any, buffer: Buffer, pointer: Any, start: Any) -> Any:
    vector = ir.VectorType(buffer.stored, LANES)
    return builder.bitcast(builder.gep(pointer, [start]), vector.as_pointer())


def _prefetch(builder: Any, address: Any, offset: int) -> None:
    pointer = builder.gep(builder.bitcast(address, cgutils.voidptr_t), [_INT64(offset)])
    function = cgutils.get_or_insert_function(
        builder.module,
        ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32]),
        "llvm.prefetch.p0",
    )
    builder.call(function, [pointer, _INT32(0), _INT32(3), _INT32(1)])  # read, keep, data


def _spread(builder: Any, scalar: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(scalar.type, LANES)(None), scalar, _INT32(0))
    return builder.shuffle_vector(vector, vector, _INDICES(None))


def _compare(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    if isinstance(a.type.element, ir.IntType):
        return builder.icmp_signed(symbol, a, b)
    return (builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered)(symbol, a, b)


def _greater(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(_compare(builder, ">", a, b), a, b)


def _define_comparison(function: Any, symbol: str) -> None:
    """Compare lanes with lanes of the same type, or with a number that their type can hold."""

    @type_callable(function)
    def infer(context: Any) -> Any:
        return lambda a, b: types.int64 if isinstance(a, Lanes) else None

    @lower_builtin(function, Lanes, Lanes)
    @lower_builtin(function, Lanes, types.Number)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        (a, b), (lanes, other) = args, signature.args
        if not isinstance(other, Lanes):
            b = _spread(builder, context.cast(builder, b, other, lanes.element))
        mask = _compare(builder, symbol, a, b)
        return builder.zext(builder.bitcast(mask, ir.IntType(LANES)), _INT64)


_define_comparison(operator.eq, "==")
_define_comparison(operator.ne, "!=")
_define_comparison(operator.lt, "<")
_define_comparison(operator.le, "<=")
_define_comparison(operator.gt, ">")
_define_comparison(operator.ge, ">=")
