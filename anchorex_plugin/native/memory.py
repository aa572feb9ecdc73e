"""State that Python owns and kernels use in place.

A kernel gets one pointer, however many arrays are behind it, and counts no references. That is several times
quicker to call and to compile than tuples of arrays. `NUMBA_BOUNDSCHECK=1` checks every index, negative ones too.
"""

import ctypes
import hashlib
import mmap
import operator
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Concatenate, ParamSpec, get_type_hints

import numpy as np
from llvmlite import ir
from numba import config, extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)
from numba.extending import lower_builtin as lower

WORD = ir.IntType(64)
CHECKS_BOUNDS = bool(config.BOUNDSCHECK)  # type: ignore[attr-defined]  # numba makes its settings at run time
_ALIGNMENT, _LARGE = 64, 1 << 18

Arguments = ParamSpec("Arguments")


class VectorType(types.Type):
    """A pointer and a length. Integers of every size are read as int64."""

    def __init__(self, dtype: types.Type) -> None:
        self.dtype = dtype
        self.value = types.float64 if isinstance(dtype, types.Float) else types.int64
        super().__init__(f"Vector({dtype})")


class StateType(types.Type):
    """A pointer to two words per field: a number, the address of a state, or a vector's address and length."""

    def __init__(self, name: str, fields: dict[str, types.Type]) -> None:
        self.fields = fields
        # Numba tells types apart by name, in its cache too.
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:8]}")


Bytes = Annotated[Any, VectorType(types.int8)]
Ints = Annotated[Any, VectorType(types.int32)]
Longs = Annotated[Any, VectorType(types.int64)]
Floats = Annotated[Any, VectorType(types.float64)]


class _Closed(type):
    """Leaves instances no room for other attributes, so that a misspelt field is an error."""

    def __new__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any]) -> Any:
        return super().__new__(cls, name, bases, {"__slots__": ()} | namespace)


class State(metaclass=_Closed):
    """Subclasses declare fields as annotations: `int`, a vector such as `Ints`, or another state."""

    __slots__ = "_held", "_words", "address"
    type: ClassVar[StateType]

    def __init_subclass__(cls) -> None:
        hints = {name: hint for name, hint in get_type_hints(cls, include_extras=True).items() if name != "type"}
        cls.type = StateType(cls.__name__, {name: numba_type(hint) for name, hint in hints.items()})
        for position, (name, kind) in enumerate(cls.type.fields.items()):
            setattr(cls, name, _field(name, 2 * position, kind))

    def __init__(self, shared: "State | None" = None, /, **values: Any) -> None:
        """`shared` is of a base class, and lends this state all its vectors and states."""
        self._words = (ctypes.c_int64 * (2 * len(self.type.fields)))()
        self._held: dict[str, Any] = {}
        self.address = ctypes.addressof(self._words)
        for name, value in ((shared._held if shared else {}) | values).items():
            setattr(self, name, value)

    def allocate(self, size: int, *names: str) -> None:
        """Give each of these vectors zeroed memory. A large one costs nothing until it is touched."""
        for name in names:
            dtype = _dtype(self.type.fields[name])
            n_bytes = max(int(size), 1) * dtype.itemsize + _ALIGNMENT
            # numpy would ask for huge pages, each of which is all there once a word of it is touched.
            memory = mmap.mmap(-1, n_bytes, access=mmap.ACCESS_COPY) if n_bytes > _LARGE else bytearray(n_bytes)
            raw = np.frombuffer(memory, np.uint8)
            setattr(self, name, raw[-raw.ctypes.data % _ALIGNMENT :][: len(raw) - _ALIGNMENT].view(dtype))

    def enlarge(self, address: int, size: int) -> bool:
        """Move the vector at an address to memory of at least this size, if it is one of this state's."""
        for name, old in self._held.items():
            if isinstance(old, np.ndarray) and old.ctypes.data == address:
                self.allocate(max(size, 2 * len(old)), name)
                self._held[name][: len(old)] = old
                return True
        return False


def numba_type(hint: Any) -> types.Type:
    """The kernel's type for an annotation."""
    if hint is int:
        return types.int64
    return hint.__metadata__[0] if hasattr(hint, "__metadata__") else hint.type


def _dtype(kind: types.Type) -> np.dtype:
    assert isinstance(kind, VectorType)
    return np.dtype(kind.dtype.name)


def _field(name: str, word: int, kind: types.Type) -> property:
    def set_number(state: State, value: int) -> None:
        state._words[word] = value

    def set_object(state: State, value: Any) -> None:
        if isinstance(value, State) and value.type == kind:
            state._words[word] = value.address
        elif isinstance(kind, VectorType) and np.ndim(value):
            casting: Any = "same_kind" if np.size(value) else "unsafe"  # an empty list is one of floats
            value = np.ravel(value).astype(_dtype(kind), casting=casting, copy=False)
            state._words[word : word + 2] = [value.ctypes.data, len(value)]
        else:
            raise TypeError(f"{type(state).__name__}.{name} takes a {kind}, not {type(value).__name__}.")
        state._held[name] = value

    if kind == types.int64:
        return property(lambda state: state._words[word], set_number)
    return property(lambda state: state._held[name], set_object)


@register_model(VectorType)
class _VectorModel(models.StructModel):
    def __init__(self, manager: Any, kind: VectorType) -> None:
        super().__init__(manager, kind, [("data", types.CPointer(kind.dtype)), ("length", types.int64)])


@register_model(StateType)
class _StateModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StateType) -> None:
        super().__init__(manager, kind, WORD.as_pointer())


@infer_getattr
class _StateAttributes(AttributeTemplate):
    key = StateType

    def generic_resolve(self, state: StateType, name: str) -> types.Type | None:  # type: ignore[override]
        return state.fields.get(name)


def _word_of(builder: Any, kind: StateType, state: Any, name: str, offset: int = 0) -> Any:
    return builder.gep(state, [WORD(2 * list(kind.fields).index(name) + offset)], inbounds=True)


def _vector(context: Any, builder: Any, kind: VectorType, data: Any, length: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [data, length], context.get_value_type(kind))


@lower_getattr_generic(StateType)
def _get_field(context: Any, builder: Any, kind: StateType, state: Any, name: str) -> Any:
    field, word = kind.fields[name], _word_of(builder, kind, state, name)
    if isinstance(field, VectorType):
        data = builder.load(builder.bitcast(word, context.get_value_type(field.dtype).as_pointer().as_pointer()))
        return _vector(context, builder, field, data, builder.load(_word_of(builder, kind, state, name, 1)))
    return builder.load(builder.bitcast(word, context.get_value_type(field).as_pointer()))


@lower_setattr_generic(StateType)
def _set_field(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    builder.store(args[1], _word_of(builder, signature.args[0], args[0], name))


def element(context: Any, builder: Any, vector: Any, index: Any, span: int = 1) -> Any:
    """The address of `span` elements of a vector."""
    if CHECKS_BOUNDS:
        fits = builder.icmp_signed("<=", builder.add(index, WORD(span)), builder.extract_value(vector, 1))
        with cgutils.if_unlikely(builder, builder.not_(builder.and_(fits, builder.icmp_signed(">=", index, WORD(0))))):
            context.call_conv.return_user_exc(builder, IndexError, ("kernel index out of bounds",))
    return builder.gep(builder.extract_value(vector, 0), [index], inbounds=True)


class _Subscript:
    """Typing for `vector[i]`, `vector[i] = x` and `len(vector)`, which are lowered in line."""

    @staticmethod
    def get(vector: Any, index: Any) -> Any:
        return vector.value(vector, types.int64) if isinstance(vector, VectorType) else None

    @staticmethod
    def set(vector: Any, index: Any, value: Any) -> Any:
        return types.none(vector, types.int64, vector.value) if isinstance(vector, VectorType) else None

    @staticmethod
    def length(vector: Any) -> Any:
        return types.int64 if isinstance(vector, VectorType) else None


type_callable(operator.getitem)(lambda _: _Subscript.get)
type_callable(operator.setitem)(lambda _: _Subscript.set)
type_callable(len)(lambda _: _Subscript.length)


@lower(operator.getitem, VectorType, types.int64)
def _get_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    return context.cast(builder, builder.load(element(context, builder, *args)), kind.dtype, kind.value)


@lower(operator.setitem, VectorType, types.int64, types.Number)
def _set_item(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    kind = signature.args[0]
    builder.store(context.cast(builder, args[2], kind.value, kind.dtype), element(context, builder, *args[:2]))
    return context.get_dummy_value()


@lower(len, VectorType)
def _length(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], 1)


def intrinsic(define: Callable[Concatenate[Any, Arguments], Any]) -> Callable[Arguments, Any]:
    """Numba's decorator, with the signature that kernels call: numba supplies the first argument."""
    decorate: Callable[..., Any] = extending.intrinsic
    return decorate(define)


@intrinsic
def row(_: Any, vector: VectorType, number: Any, width: Any) -> Any:
    """Row `number` of a vector that holds rows of `width` elements."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = builder.mul(args[1], args[2])
        element(context, builder, args[0], builder.add(start, args[2]), span=0)
        return _vector(context, builder, vector, element(context, builder, args[0], start, span=0), args[2])

    return vector(vector, types.int64, types.int64), generate


@intrinsic
def address_of(_: Any, vector: VectorType) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ptrtoint(builder.extract_value(args[0], 0), WORD)

    return types.int64(vector), generate


@intrinsic
def call_address(_: Any, function: Any, argument: Any) -> Any:
    """Call a C function that takes and returns one word."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.call(builder.inttoptr(args[0], ir.FunctionType(WORD, [WORD]).as_pointer()), [args[1]])

    return types.int64(types.int64, types.int64), generate
