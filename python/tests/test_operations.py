"""Each function reaches its op with the right arguments. The ops' own tests are in C++."""

import cubist as cb
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

random = np.random.default_rng(1)
X = random.standard_normal((6, 10), np.float32)
Y = random.standard_normal((6, 10), np.float32)
ROW = random.standard_normal(10, np.float32)
WHOLE = random.integers(1, 9, (6, 10), np.int32)
CHOSEN = np.array([4, 0, 2])
ORDER = X.argsort(1)
PADDED = np.pad(X, [(0, 0), (1, 1)])
PACKED = cb.quantize(Y, "int8", block=-1)


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def changed(array, change):
    array = array.copy()
    change(array)
    return array


def windows(x):
    return x.reshape(3, 2, 5, 2)


#: Each takes `out`.
CASES = {
    "fused": (lambda **out: (cb.lazy(X) * ROW + cb.tanh(Y)).eval(**out), X * ROW + np.tanh(Y)),
    "reflected": (lambda **out: (2 - (Y - cb.lazy(X)) / np.float32(4)).eval(**out), 2 - (Y - X) / 4),
    "true division": (lambda **out: (cb.lazy(WHOLE) / 2).eval(**out), (WHOLE / 2).astype(np.float32)),
    "dividing a number": (lambda **out: (3 / cb.lazy(WHOLE)).eval(**out), (3 / WHOLE).astype(np.float32)),
    "bits": (lambda **out: (~(cb.lazy(WHOLE) << 2) & 29 | 1).eval(**out), ~(WHOLE << 2) & 29 | 1),
    "comparison": (lambda **out: (abs(-cb.lazy(X)) >= Y).eval(**out), abs(X) >= Y),
    "where": (lambda **out: cb.where(X > 0, cb.clamp(Y, -1, 0.5), 7).eval(**out), np.where(X > 0, Y.clip(-1, 0.5), 7)),
    "by name": (
        lambda **out: cb.add(cb.multiply(X, Y), cb.subtract(X, cb.divide(WHOLE, 2))).eval(**out),
        X * Y + X - WHOLE.astype(np.float32) / 2,
    ),
    "fmod": (lambda **out: cb.fmod(-WHOLE, 3).eval(**out), np.fmod(-WHOLE, 3)),
    "complex": (lambda **out: (cb.lazy(X) * 2j).eval(**out), X * 2j),
    "cast": (lambda **out: cb.cast(X, np.float16).eval(**out), X.astype(np.float16)),
    "copy": (lambda **out: cb.copy(X[::-1, 1::3].T, **out), X[::-1, 1::3].T),
    "empty": (lambda **out: cb.copy(X[:0], **out), X[:0]),
    "concatenate": (lambda **out: cb.concatenate([X, -cb.lazy(Y)], 1, **out), np.concatenate([X, -Y], 1)),
    "take": (lambda **out: cb.take(X, CHOSEN, 1).eval(**out), X[:, CHOSEN]),
    "gather": (lambda **out: cb.gather(X, ORDER, 1).eval(**out), np.sort(X)),
    "sum": (lambda **out: cb.sum(cb.lazy(X) * Y, **out), np.array((X * Y).sum())),
    "product": (lambda **out: cb.product(X, 0, **out), X.prod(0)),
    "mean": (lambda **out: cb.mean(X, (0, -1), keepdims=True, **out), X.mean(keepdims=True)),
    "variance": (lambda **out: cb.variance(X, 1, correction=1, **out), X.var(1, ddof=1)),
    "min": (lambda **out: cb.min(X, 1, **out), X.min(1)),
    "max": (lambda **out: cb.max(X, 1, **out), X.max(1)),
    "max_abs": (lambda **out: cb.max_abs(X, 1, **out), abs(X).max(1)),
    "argmin": (lambda **out: cb.argmin(X, 0, **out), X.argmin(0)),
    "argmax": (lambda **out: cb.argmax(X, 0, **out), X.argmax(0)),
    "softmax": (lambda **out: cb.softmax(X, **out), softmax(X, 1)),
    "log_softmax": (lambda **out: cb.log_softmax(X, 0, **out), np.log(softmax(X, 0))),
    "layer_norm": (
        lambda **out: cb.layer_norm(X, ROW, Y, epsilon=0.5, **out),
        (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + 0.5) * ROW + Y,
    ),
    "rms_norm": (lambda **out: cb.rms_norm(X, axis=0, **out), X / np.sqrt((X * X).mean(0) + 1e-5)),
    "max_pool": (lambda **out: cb.max_pool(X, (2, 2), **out), windows(X).max((1, 3))),
    "average_pool": (lambda **out: cb.average_pool(X, 2, 1, dilation=3, **out), (X[:, :-3] + X[:, 3:]) / 2),
    "adaptive_max_pool": (lambda **out: cb.adaptive_max_pool(X, (3, 5), **out), windows(X).max((1, 3))),
    "adaptive_average_pool": (lambda **out: cb.adaptive_average_pool(X, 1, **out), X.mean(1, keepdims=True)),
    "matmul": (lambda **out: cb.matmul(X, Y.T, **out), X @ Y.T),
    "epilogue": (lambda **out: cb.matmul(X.T, Y, epilogue=lambda s: cb.tanh(s + ROW), **out), np.tanh(X.T @ Y + ROW)),
    "linear": (lambda **out: cb.linear(X, PACKED, epilogue=abs, **out), abs(X @ PACKED.dequantized().eval().T)),
    "conv": (
        lambda **out: cb.conv(X[None], Y[:, None, :2], 3, 1, 2, 6, epilogue=lambda sums: -sums, **out),
        -(PADDED[:, :-2:3] * Y[:, :1] + PADDED[:, 2::3] * Y[:, 1:2])[None],
    ),
    "attention": (
        lambda **out: cb.attention(X, Y, X, scale=0.5, causal=True, mask=X[:, :6], **out),
        softmax(np.where(np.tri(6), X @ Y.T / 2 + X[:, :6], -np.inf), 1) @ X,
    ),
    "attention to a cache": (
        lambda **out: cb.attention(X, Y, X, scale=1, key_counts=np.array([4]), **out),
        softmax(X @ Y[:4].T, 1) @ X[:4],
    ),
    "cumsum": (lambda **out: cb.cumsum(X, 0, exclusive=True, **out), X.cumsum(0) - X),
    "cumprod": (lambda **out: cb.cumprod(X, **out), X.cumprod(1)),
    "cummin": (lambda **out: cb.cummin(X, **out), np.minimum.accumulate(X, 1)),
    "cummax": (lambda **out: cb.cummax(X, **out), np.maximum.accumulate(X, 1)),
    "sort": (lambda **out: cb.sort(X, 0, descending=True, **out), np.sort(X, 0)[::-1]),
    "argsort": (lambda **out: cb.argsort(WHOLE, **out), WHOLE.argsort(stable=True)),
}


@pytest.mark.parametrize("name", CASES)
def test_gives_or_fills_what_numpy_computes(name):
    op, expected = CASES[name]
    made = op()
    assert type(made) is np.ndarray
    assert_allclose(made, expected, rtol=1e-5, atol=1e-5, strict=True)
    out = np.zeros_like(expected)
    assert op(out=out) is out
    assert_allclose(out, expected, rtol=1e-5, atol=1e-5)


def test_writes_in_place():
    assert_array_equal(cb.fill(np.zeros(3, np.uint64), 2**64 - 1), [2**64 - 1] * 3)
    assert_array_equal(cb.identity(np.ones((3, 3))), np.eye(3))
    assert_array_equal(cb.scatter(np.zeros_like(X), ORDER, np.sort(X), 1), X)
    assert_array_equal(cb.scatter_add(Y.copy(), ORDER, np.sort(X), 1), X + Y)
    assert_array_equal(cb.put(X.copy(), CHOSEN, Y[:3]), changed(X, lambda x: x.__setitem__(CHOSEN, Y[:3])))
    assert_array_equal(cb.put_add(X.copy(), CHOSEN, Y[:3]), changed(X, lambda x: np.add.at(x, CHOSEN, Y[:3])))


def test_gives_values_with_indices():
    assert_array_equal(cb.sort_indexed(X), [np.sort(X), ORDER])
    assert_array_equal(cb.sort_pairs(X, Y), [np.sort(X), np.take_along_axis(Y, ORDER, 1)])
    assert_array_equal(cb.bottom_k(X, 3), [np.sort(X)[:, :3], ORDER[:, :3]])
    out = np.zeros((6, 2), np.float32), np.zeros((6, 2), np.int32)
    cb.top_k(X, 2, out=out)
    assert_array_equal(out, [np.sort(X)[:, :-3:-1], ORDER[:, :-3:-1]])


def test_counts():
    assert_array_equal(cb.compact(X, cb.lazy(Y) > 0), X[Y > 0])
    assert_array_equal(cb.nonzero(Y > 0), np.argwhere(Y > 0))
    assert_array_equal(cb.bincount(WHOLE, 10), np.bincount(WHOLE.ravel(), minlength=10))
    assert_array_equal(cb.histogram(X, -1, 1, 4), np.histogram(X, 4, (-1, 1))[0])


def test_draws_random_numbers():
    uniform = cb.uniform(4000, 2, 4, seed=7).eval()
    assert 2 <= uniform.min() < 2.01 and 3.99 < uniform.max() < 4
    assert_array_equal(cb.uniform((2, 4), 2, 4, seed=7, offset=1).eval().ravel(), uniform[4:12])
    normal = cb.normal(4000, 5, 3, seed=7, dtype="f64").eval()
    assert normal.dtype == np.float64
    assert_allclose([normal.mean(), normal.std()], [5, 3], atol=0.2)
    assert_allclose(cb.mean(np.ones(4000) * cb.bernoulli(4000, 0.9, seed=7)), 0.9, atol=0.02)
    assert set(cb.integers(100, -2, 1, seed=7).eval()) == {-2, -1, 0}


def test_quantizes():
    packed = cb.quantize(X, "int8", block=-1)
    assert packed.shape == X.shape
    assert_allclose(packed.scales, abs(X).max(1, keepdims=True) / 127, rtol=1e-6)
    assert_array_equal(packed.codes.view(np.int8), np.round(X / packed.scales))
    assert_array_equal(packed.dequantized().eval(), packed.codes.view(np.int8) * packed.scales)
    assert packed.tensor_scale.size == 0 and cb.quantize(X, "nvfp4").tensor_scale.size == 1
    assert cb.quantize(X, "int4", scale_dtype="f16").scales.dtype == np.float16
