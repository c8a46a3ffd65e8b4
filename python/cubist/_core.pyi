from collections.abc import Callable, Sequence
from typing import Any, Generic

import cubist._types


class Error(RuntimeError):
    pass

class OutOfMemory(Error):
    pass

class Tensor:
    """An array in cubist's own memory, on any of its devices."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> str: ...

    @property
    def device(self) -> str: ...

    def permute(self, axes: int | Sequence[int]) -> Tensor:
        """A view whose axis `i` is this one's `axes[i]`."""

    def reshape(self, shape: int | Sequence[int]) -> Tensor:
        """A view of a contiguous tensor."""

    def read(self, out: cubist._types.Shared | None = None) -> Any:
        """
        Waits, and gives the elements as a NumPy array, or in a contiguous host array.
        """

    def wait(self) -> None:
        """Waits for all that this thread has sent to the tensor's device."""

    def __repr__(self) -> str: ...

def upload(array: cubist._types.Shared | Tensor | Expression[Any], device: str = '') -> Tensor:
    """Copies a host array to a device, by default the fastest."""

def devices() -> list[str]:
    """The names of the devices that are present, fastest first."""

class Expression(Generic[cubist._types.Array]):
    """
    Elements that are computed when `eval` or an operation reads them, in that one kernel.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> str: ...

    def eval(self, out: cubist._types.Array | None = None) -> cubist._types.Array:
        """The elements as a new array, or broadcast and cast into `out`."""

    def __repr__(self) -> str: ...

    def __add__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __radd__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __sub__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __rsub__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __mul__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __rmul__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __truediv__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __rtruediv__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __pow__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __rpow__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __and__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __rand__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __or__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __ror__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __xor__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __rxor__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __lshift__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __rlshift__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __rshift__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __rrshift__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __eq__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __ne__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __lt__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __le__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __gt__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __ge__(self, other: object, /) -> Expression[cubist._types.Array]: ...

    def __neg__(self) -> Expression[cubist._types.Array]: ...

    def __invert__(self) -> Expression[cubist._types.Array]: ...

    def __abs__(self) -> Expression[cubist._types.Array]: ...

    def __bool__(self) -> bool: ...

    __array_ufunc__: None = None

def lazy(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]:
    """The array as an Expression, so that operators on it are fused."""

def copy(x: cubist._types.Array | Expression[cubist._types.Array], *, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """As `lazy(x).eval(out)`, but a new array is contiguous."""

def cast(x: cubist._types.Array | Expression[cubist._types.Array], dtype: object) -> Expression[cubist._types.Array]: ...

def abs(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def real(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def imag(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def conj(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def floor(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def ceil(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def round(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def trunc(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def isnan(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def isinf(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def sqrt(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def rsqrt(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def recip(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def exp(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def exp2(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def expm1(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def log(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def log2(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def log1p(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def sin(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def cos(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def tan(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def asin(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def acos(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def atan(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def sinh(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def cosh(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def tanh(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def asinh(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def acosh(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def atanh(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def erf(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def gelu(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def sigmoid(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def silu(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def relu(x: cubist._types.Array | Expression[cubist._types.Array]) -> Expression[cubist._types.Array]: ...

def pow(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def atan2(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def hypot(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def copysign(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def minimum(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def maximum(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def add(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def subtract(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def multiply(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def divide(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def fmod(a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def clamp(x: cubist._types.Array | Expression[cubist._types.Array], low: cubist._types.Array | Expression[cubist._types.Array] | complex, high: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def where(condition: cubist._types.Array | Expression[cubist._types.Array], a: cubist._types.Array | Expression[cubist._types.Array] | complex, b: cubist._types.Array | Expression[cubist._types.Array] | complex) -> Expression[cubist._types.Array]: ...

def uniform(shape: int | Sequence[int], low: float = 0.0, high: float = 1.0, *, seed: int, offset: int = 0, dtype: object = 'float32') -> Expression[Any]:
    """Floats from `low` up to, but not including, `high`."""

def normal(shape: int | Sequence[int], mean: float = 0.0, deviation: float = 1.0, *, seed: int, offset: int = 0, dtype: object = 'float32') -> Expression[Any]:
    """Floats with this mean and standard deviation."""

def bernoulli(shape: int | Sequence[int], probability: float = 0.5, *, seed: int, offset: int = 0, dtype: object = 'bool') -> Expression[Any]:
    """1 with this probability, and otherwise 0."""

def integers(shape: int | Sequence[int], low: int, high: int, *, seed: int, offset: int = 0, dtype: object = 'int32') -> Expression[Any]:
    """Integers from `low` up to, but not including, `high`."""

def fill(out: cubist._types.Array, value: cubist._types.Array | Expression[cubist._types.Array] | complex) -> cubist._types.Array:
    """Sets each element, and gives `out`."""

def identity(out: cubist._types.Array) -> cubist._types.Array:
    """Makes the last two axes an identity matrix, and gives `out`."""

def concatenate(parts: Sequence[cubist._types.Array | Expression[cubist._types.Array]], axis: int = 0, *, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def gather(x: cubist._types.Array, indices: cubist._types.Shared | Tensor | Expression[Any], axis: int = 0) -> Expression[cubist._types.Array]:
    """For axis 1 of three, `x[i, indices[i, j, k], k]`."""

def take(x: cubist._types.Array, indices: cubist._types.Shared | Tensor | Expression[Any], axis: int = 0) -> Expression[cubist._types.Array]:
    """For axis 1 of three, `x[:, indices, :]`."""

def scatter(out: cubist._types.Array, indices: cubist._types.Shared | Tensor | Expression[Any], values: cubist._types.Shared | Tensor | Expression[Any], axis: int = 0) -> cubist._types.Array:
    """Writes where `gather` would read, and gives `out`."""

def scatter_add(out: cubist._types.Array, indices: cubist._types.Shared | Tensor | Expression[Any], values: cubist._types.Shared | Tensor | Expression[Any], axis: int = 0) -> cubist._types.Array:
    """Adds where `gather` would read, and gives `out`."""

def put(out: cubist._types.Array, indices: cubist._types.Shared | Tensor | Expression[Any], values: cubist._types.Shared | Tensor | Expression[Any], axis: int = 0) -> cubist._types.Array:
    """Writes where `take` would read, and gives `out`."""

def put_add(out: cubist._types.Array, indices: cubist._types.Shared | Tensor | Expression[Any], values: cubist._types.Shared | Tensor | Expression[Any], axis: int = 0) -> cubist._types.Array:
    """Adds where `take` would read, and gives `out`."""

def sum(x: cubist._types.Array | Expression[cubist._types.Array], axis: int | Sequence[int] | None = None, *, keepdims: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def product(x: cubist._types.Array | Expression[cubist._types.Array], axis: int | Sequence[int] | None = None, *, keepdims: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def mean(x: cubist._types.Array | Expression[cubist._types.Array], axis: int | Sequence[int] | None = None, *, keepdims: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def min(x: cubist._types.Array | Expression[cubist._types.Array], axis: int | Sequence[int] | None = None, *, keepdims: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def max(x: cubist._types.Array | Expression[cubist._types.Array], axis: int | Sequence[int] | None = None, *, keepdims: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def max_abs(x: cubist._types.Array | Expression[cubist._types.Array], axis: int | Sequence[int] | None = None, *, keepdims: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def argmin(x: cubist._types.Array | Expression[cubist._types.Array], axis: int | Sequence[int] | None = None, *, keepdims: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def argmax(x: cubist._types.Array | Expression[cubist._types.Array], axis: int | Sequence[int] | None = None, *, keepdims: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def variance(x: cubist._types.Array | Expression[cubist._types.Array], axis: int | Sequence[int] | None = None, *, correction: float = 0.0, keepdims: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def softmax(x: cubist._types.Array | Expression[cubist._types.Array], axis: int = -1, *, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def log_softmax(x: cubist._types.Array | Expression[cubist._types.Array], axis: int = -1, *, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def layer_norm(x: cubist._types.Array | Expression[cubist._types.Array], weight: cubist._types.Shared | Tensor | Expression[Any] | None = None, bias: cubist._types.Shared | Tensor | Expression[Any] | None = None, *, epsilon: float = 1e-05, axis: int = -1, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def rms_norm(x: cubist._types.Array | Expression[cubist._types.Array], weight: cubist._types.Shared | Tensor | Expression[Any] | None = None, bias: cubist._types.Shared | Tensor | Expression[Any] | None = None, *, epsilon: float = 1e-05, axis: int = -1, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def max_pool(x: cubist._types.Array | Expression[cubist._types.Array], window: int | Sequence[int], stride: int | Sequence[int] = (), padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, *, ceil_mode: bool = False, count_padding: bool = True, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """Over the last `len(window)` axes."""

def average_pool(x: cubist._types.Array | Expression[cubist._types.Array], window: int | Sequence[int], stride: int | Sequence[int] = (), padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, *, ceil_mode: bool = False, count_padding: bool = True, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """Over the last `len(window)` axes."""

def adaptive_max_pool(x: cubist._types.Array | Expression[cubist._types.Array], extents: int | Sequence[int], *, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """Pools the last axes down to these extents."""

def adaptive_average_pool(x: cubist._types.Array | Expression[cubist._types.Array], extents: int | Sequence[int], *, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """Pools the last axes down to these extents."""

def cumsum(x: cubist._types.Array | Expression[cubist._types.Array], axis: int = -1, *, exclusive: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def cumprod(x: cubist._types.Array | Expression[cubist._types.Array], axis: int = -1, *, exclusive: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def cummin(x: cubist._types.Array | Expression[cubist._types.Array], axis: int = -1, *, exclusive: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def cummax(x: cubist._types.Array | Expression[cubist._types.Array], axis: int = -1, *, exclusive: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array: ...

def sort(x: cubist._types.Array, axis: int = -1, *, descending: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """Stable."""

def argsort(x: cubist._types.Array, axis: int = -1, *, descending: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """Stable."""

def sort_indexed(x: cubist._types.Array, axis: int = -1, *, descending: bool = False, out: tuple[cubist._types.Array, cubist._types.Array] | None = None) -> tuple[cubist._types.Array, cubist._types.Array]:
    """`sort` and `argsort` at once."""

def sort_pairs(keys: cubist._types.Array, values: cubist._types.Array, axis: int = -1, *, descending: bool = False) -> tuple[cubist._types.Array, cubist._types.Array]:
    """Moves each value with its key."""

def top_k(x: cubist._types.Array, k: int, axis: int = -1, *, out: tuple[cubist._types.Array, cubist._types.Array] | None = None) -> tuple[cubist._types.Array, cubist._types.Array]:
    """The values, in order, and their indices."""

def bottom_k(x: cubist._types.Array, k: int, axis: int = -1, *, out: tuple[cubist._types.Array, cubist._types.Array] | None = None) -> tuple[cubist._types.Array, cubist._types.Array]:
    """The values, in order, and their indices."""

def compact(values: cubist._types.Array | Expression[cubist._types.Array], mask: cubist._types.Shared | Tensor | Expression[Any]) -> cubist._types.Array:
    """
    The values where the mask is not zero. It waits for the device, to learn how many they are.
    """

def nonzero(mask: cubist._types.Array | Expression[cubist._types.Array]) -> cubist._types.Array:
    """
    The coordinates where the mask is not zero, as [count, rank]. It waits for the device.
    """

def bincount(x: cubist._types.Array | Expression[cubist._types.Array], bins: int) -> cubist._types.Array:
    """How often each integer from 0 up to `bins` occurs."""

def histogram(x: cubist._types.Array | Expression[cubist._types.Array], low: float, high: float, bins: int) -> cubist._types.Array:
    """Counts in bins of equal width. The last one includes `high`."""

class Quantized(Generic[cubist._types.Array]):
    """Narrow codes times scales."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def codes(self) -> cubist._types.Array:
        """The bytes of each row."""

    @property
    def scales(self) -> cubist._types.Array:
        """The scales of each row, or the one of the whole."""

    @property
    def tensor_scale(self) -> cubist._types.Array:
        """The one number that multiplies all scales, or no number."""

    def dequantized(self) -> Expression[cubist._types.Array]:
        """The values, which are decoded in whichever kernel reads them."""

def quantize(x: cubist._types.Array | Expression[cubist._types.Array], scheme: str, *, block: int | None = None, scale_dtype: object | None = None) -> Quantized[cubist._types.Array]:
    """
    `block` neighbours along the last axis share a scale: -1 is a row, and 0 the whole. It defaults to the scheme's.
    """

def matmul(a: cubist._types.Array | Expression[cubist._types.Array], b: cubist._types.Shared | Tensor | Expression[Any], *, epilogue: Callable[[Expression[Any]], Expression[Any]] | None = None, allow_tf32: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """`epilogue(a @ b)`, in one kernel."""

def linear(x: cubist._types.Array | Expression[cubist._types.Array], weights: Quantized[Any], *, epilogue: Callable[[Expression[Any]], Expression[Any]] | None = None, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """`epilogue(x @ weights.T)`, with quantised weights."""

def conv(x: cubist._types.Array | Expression[cubist._types.Array], weights: cubist._types.Shared | Tensor | Expression[Any], stride: int | Sequence[int] = 1, padding: int | Sequence[int] = 0, dilation: int | Sequence[int] = 1, groups: int = 1, *, epilogue: Callable[[Expression[Any]], Expression[Any]] | None = None, allow_tf32: bool = False, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """Of one to three axes, with PyTorch's shapes."""

def attention(queries: cubist._types.Array, keys: cubist._types.Array, values: cubist._types.Array, *, scale: float | None = None, causal: bool = False, mask: cubist._types.Array | None = None, key_counts: cubist._types.Array | None = None, out: cubist._types.Array | None = None) -> cubist._types.Array:
    """
    Scaled dot-product attention over [batch, heads, length, size]. If causal, the last query sees the last key.
    """
