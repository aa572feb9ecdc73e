"""Machine operations on words, and on blocks of eight words, which LLVM maps to whatever vectors the CPU has."""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from anchorex_plugin.native.memory import WORD, element, intrinsic

LANES = 8
_BLOCK = ir.VectorType(WORD, LANES)
_BYTES = ir.VectorType(ir.IntType(8), 64)


class BlockType(types.Type):
    """Eight words, on which `&`, `|`, `^`, `+`, `-` and `~` act word by word."""


Block = BlockType("Block")


@register_model(BlockType)
class _BlockModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: BlockType) -> None:
        super().__init__(manager, kind, _BLOCK)


def _define(operation: Callable, instruction: str) -> None:
    type_callable(operation)(lambda _: lambda a, b: Block if a == b == Block else None)
    lower_builtin(operation, BlockType, BlockType)(lambda _, builder, __, args: getattr(builder, instruction)(*args))


for _name, _instruction in {"and": "and_", "or": "or_", "xor": "xor", "add": "add", "sub": "sub"}.items():
    _define(getattr(operator, f"__{_name}__"), _instruction)
    _define(getattr(operator, f"__i{_name}__"), _instruction)
type_callable(operator.invert)(lambda _: lambda a: Block if a == Block else None)
lower_builtin(operator.invert, BlockType)(lambda _, builder, __, args: builder.xor(args[0], _BLOCK([-1] * LANES)))


def _llvm(builder: Any, name: str, result: Any, *args: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), args)


def _pointer(context: Any, builder: Any, args: Any, kind: ir.VectorType) -> Any:
    """To a run of elements. The first two arguments are the vector and where the run starts."""
    return builder.bitcast(element(context, builder, args[0], args[1], kind.count), kind.as_pointer())


def _splat(builder: Any, kind: ir.VectorType, value: Any) -> Any:
    first = builder.insert_element(kind(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), kind.count)(None))


def _lane_bits(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(LANES)), WORD)


@intrinsic
def popcount(_: Any, word: Any) -> Any:
    return types.int64(types.int64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """The position of the lowest set bit, or 64."""
    return types.int64(types.int64), lambda _, builder, __, args: builder.cttz(args[0], cgutils.false_bit)


@intrinsic
def no_bits(_: Any) -> Any:
    return Block(), lambda *_: _BLOCK(None)


@intrinsic
def block(_: Any, words: Any, start: Any) -> Any:
    """The block of a vector that starts at a word."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(context, builder, args, _BLOCK), align=8)

    return Block(words, types.int64), generate


@intrinsic
def put_block(_: Any, words: Any, start: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _pointer(context, builder, args, _BLOCK), 8)
        return context.get_dummy_value()

    return types.none(words, types.int64, Block), generate


@intrinsic
def popcounts(_: Any, value: Any) -> Any:
    """The number of set bits in each word."""
    return Block(Block), lambda _, builder, __, args: _llvm(builder, f"ctpop.v{LANES}i64", _BLOCK, args[0])


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the words."""
    name = f"vector.reduce.add.v{LANES}i64"
    return types.int64(Block), lambda _, builder, __, args: _llvm(builder, name, WORD, args[0])


@intrinsic
def occupied(_: Any, value: Any) -> Any:
    """One bit for each word that is not zero."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lane_bits(builder, builder.icmp_signed("!=", args[0], _BLOCK(None)))

    return types.int64(Block), generate


@intrinsic
def exceeding(_: Any, value: Any, limit: Any) -> Any:
    """One bit for each word that is greater than a number."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _lane_bits(builder, builder.icmp_signed(">", args[0], _splat(builder, _BLOCK, args[1])))

    return types.int64(Block, types.int64), generate


@intrinsic
def fill_64_bytes(_: Any, vector: Any, start: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        target = _pointer(context, builder, args, _BYTES)
        builder.store(_splat(builder, _BYTES, builder.trunc(args[2], ir.IntType(8))), target, 1)
        return context.get_dummy_value()

    return types.none(vector, types.int64, types.int64), generate


@intrinsic
def bit_plane(_: Any, vector: Any, start: Any, flag: Any) -> Any:
    """One bit for each of 64 bytes: whether it has the flag."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_pointer(context, builder, args, _BYTES), align=1)
        flagged = builder.and_(values, _splat(builder, _BYTES, builder.trunc(args[2], ir.IntType(8))))
        return builder.bitcast(builder.icmp_signed("!=", flagged, _BYTES(None)), WORD)

    return types.int64(vector, types.int64, types.int64), generate
