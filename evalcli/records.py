"""Dataclasses that are quick to define, since every run defines a hundred.

`dataclass` compiles the source of each class's methods, which would be a sixth of a small run's
time. These classes share theirs.
"""

from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from typing import NoReturn, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """A dataclass with only `__init__`, so it is compared by identity."""
    return _defined(cls, kw_only=False)


@dataclass_transform(eq_default=False, kw_only_default=True, field_specifiers=(field,))
def keyword_record(cls: type[T]) -> type[T]:
    """A record whose fields are given by name."""
    return _defined(cls, kw_only=True)


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def sealed(cls: type[T]) -> type[T]:
    """A record that cannot be changed."""
    for name in ("__setattr__", "__delattr__"):
        setattr(cls, name, _refuse)
    return record(cls)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen(cls: type[T]) -> type[T]:
    """A sealed record that is compared and shown by its fields."""
    for name, method in (("__eq__", _equal), ("__hash__", _hash), ("__repr__", _shown)):
        setattr(cls, name, method)
    return sealed(cls)


def _defined(cls: type[T], kw_only: bool) -> type[T]:
    cls.__doc__ = cls.__doc__ or cls.__name__  # or one is made from the signature
    dataclass(cls, init=False, eq=False, repr=False, kw_only=kw_only)
    cls.__init__ = _initialiser(cls)  # type: ignore[method-assign]
    return cls


def _initialiser(cls: type) -> Callable[..., None]:
    """A field that is not given is left to its default, which the class holds."""
    own = fields(cls)
    names = {each.name for each in own}
    positional = [each.name for each in own if each.init and not each.kw_only]
    factories = {f.name: f.default_factory for f in own if f.default_factory is not MISSING}
    functions = {f.name: f.default for f in own if callable(f.default)}  # the class would bind them
    required = {f.name for f in own if f.default is MISSING and f.name not in factories}
    finish = getattr(cls, "__post_init__", None)

    def initialise(self: object, /, *in_order: object, **by_name: object) -> None:
        values = self.__dict__
        values.update(zip(positional, in_order), **by_name)  # noqa: B905
        if len(values) < len(in_order) + len(by_name) or not required <= values.keys() <= names:
            raise TypeError(f"{cls.__name__} takes {sorted(names)}, and needs {sorted(required)}")
        if factories or functions:
            made = {name: make() for name, make in factories.items() if name not in values}
            values.update({**functions, **made, **values})
        if finish:
            finish(self)

    return initialise


def _fields(item: object) -> dict[str, object]:
    return {each.name: getattr(item, each.name) for each in fields(item)}  # type: ignore[arg-type]


def _equal(item: object, other: object) -> bool:
    return type(item) is type(other) and _fields(item) == _fields(other)


def _hash(item: object) -> int:
    return hash(tuple(_fields(item).values()))


def _shown(item: object) -> str:
    listed = ", ".join(f"{name}={value!r}" for name, value in _fields(item).items())
    return f"{type(item).__name__}({listed})"


def _refuse(item: object, name: str, *_value: object) -> NoReturn:
    raise FrozenInstanceError(f"{type(item).__name__}.{name} cannot be changed")
