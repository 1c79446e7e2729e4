"""Plain records for evalcli's own use."""

from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(field,))
def record(cls: type[T]) -> type[T]:
    """A dataclass with only `__init__`, so it is compared by identity.

    Generating the other methods for every record would be a sixth of a small run's time.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # or one is made from the signature
    return dataclass(cls, eq=False, repr=False, match_args=False)
