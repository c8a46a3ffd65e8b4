"""The names that the stubs use."""

from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from cubist._core import Tensor


class Shared(Protocol):
    """An array that speaks DLPack."""

    def __dlpack_device__(self) -> Any: ...


Array = TypeVar("Array", bound="Shared | Tensor")
