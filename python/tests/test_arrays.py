"""How arrays come and go: lifetimes, devices, threads and errors."""

import gc
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cubist as cb
import numpy as np
import pytest
import residual_norm_kernel
from exporter import Exporter
from numpy.testing import assert_allclose, assert_array_equal

X = np.arange(12, dtype=np.float32).reshape(3, 4)
FROZEN = np.broadcast_to(X, X.shape)


def test_eval_keeps_the_order_of_memory_and_copy_does_not():
    kept = (cb.lazy(X.T) + X[:, 0]).eval()
    assert kept.strides == X.T.strides
    assert_array_equal(kept, X.T + X[:, 0])
    assert cb.copy(X.T).flags.c_contiguous
    assert_array_equal(cb.upload(X.T, "cpu").read(), X.T)


def test_an_expression_holds_its_arrays_and_reads_them_late():
    x = X.copy()
    expression, watched = cb.lazy(x) + 1, weakref.ref(x)
    assert (expression.shape, expression.dtype) == ((3, 4), "float32")
    x[0, 0] = 9
    del x
    gc.collect()
    result = expression.eval()
    del expression
    assert watched() is None
    assert result[0, 0] == 10 and result.flags.writeable


def test_takes_read_only_inputs_and_any_exporter():
    assert cb.sum(FROZEN) == cb.sum(Exporter(X)) == 66
    assert cb.sum(b"\x01\x02") == 3


def test_threads_run_at_once():
    with ThreadPoolExecutor(4) as threads:
        sums = threads.map(lambda i: cb.sum(cb.lazy(X) + i), range(200))
        assert list(sums) == [66 + 12 * i for i in range(200)]


@pytest.mark.parametrize("device", ["cuda:0", "vulkan:0", "webgpu:0", "cpu", "check"])
def test_runs_on_each_device(device):
    if device not in cb.devices():
        pytest.skip(f"there is no {device}")
    x = cb.upload(X.T, device)
    assert (x.shape, x.dtype, x.device) == ((4, 3), "float32", device)
    assert_array_equal(cb.sum(cb.lazy(x) * 2, 0).read(), 2 * X.sum(1))
    cb.fill(x.reshape(12), 5)
    x.wait()
    assert_array_equal(x.permute((1, 0)).read(np.zeros_like(X)), np.full_like(X, 5))


@pytest.mark.parametrize(
    ("call", "raised", "message"),
    [
        (lambda: cb.sum([1, 2]), TypeError, "`x` is of type list, not an array"),
        (lambda: cb.layer_norm(X, np.array(["a"])), TypeError, "`weight` is of type .*ndarray of <U1, not an array"),
        (lambda: cb.sum(X.astype(">f4")), TypeError, "`x` is of type .*ndarray of >f4"),
        (lambda: cb.softmax(X, out=FROZEN), ValueError, "`out` is read-only"),
        (lambda: cb.maximum(X, cb.upload(X, "check")), ValueError, "`b` is on check, but `a` is on cpu"),
        (lambda: cb.upload(cb.upload(X, "check")), ValueError, "`array` is on check, but `host memory` is on cpu"),
        (lambda: cb.upload(X, "cpu").read(X.T), ValueError, r"`out` must be contiguous, of f32 and of shape \[3, 4\]"),
        (lambda: cb.sum(np.zeros([1] * 9)), ValueError, "`x` cannot be used: .*8"),
        (lambda: cb.sum(np.zeros(9, np.uint8)[1:].view(np.float32)), ValueError, "`x` cannot be used: .*not aligned"),
        (lambda: cb.sum(X, 1.0), TypeError, "`axis` takes integers, not 1.0"),
        (lambda: cb.sum(X, 2), cb.Error, "axis 2"),
        (lambda: cb.lazy(X) + X.T, cb.Error, r"\[3, 4\].*\[4, 3\]"),
        (lambda: cb.lazy(X) + 2**64, ValueError, "`other` does not fit 64 bits"),
        (lambda: cb.lazy(X) + np.longdouble(1), TypeError, "`other` is of type .*longdouble"),
        (lambda: bool(cb.lazy(X) == 1), TypeError, "no truth value"),
        (lambda: cb.cast(X, "float128"), TypeError, "no element type called float128"),
        (lambda: cb.cast(X, "bf16").eval(), TypeError, "NumPy has no type for a result of bf16"),
        (lambda: cb.sum(cb.uniform(3, seed=1)), TypeError, "no argument is an array"),
        (lambda: cb.matmul(X, X.T, epilogue=lambda _: None), TypeError, r"`epilogue\(sums\)` is of type NoneType"),
        (lambda: cb.matmul(X, X.T, epilogue=lambda s: s - cb.max(-s)), ValueError, "only go through elementwise"),
        (lambda: cb.linear(X, X), TypeError, "`weights` must come from quantize"),
        (lambda: cb.quantize(X, "int3"), ValueError, "no scheme called int3: expected one of int8"),
        (lambda: cb.copy(np.broadcast_to(X, (2**44, 3, 4))), cb.OutOfMemory, "cannot allocate"),
    ],
)
def test_refuses_bad_input_by_name(call, raised, message):
    with pytest.raises(raised, match=message):
        call()


def test_the_guides_example():
    guide = (Path(__file__).parents[2] / "docs/python.md").read_text()
    made = {}
    exec(guide.split("```python\n")[1].split("```")[0], made)
    assert_allclose(made["y"].sum(0), 1, rtol=1e-5)
    assert_allclose((made["kept"] == made["y"]).mean(), 0.9, atol=0.01)


def test_a_module_of_ones_own_runs_its_kernel():
    total, normed = np.zeros((2, 3, 4), np.float32)
    residual_norm_kernel.run(X, FROZEN, X[1], 0.5, total, normed)
    assert_array_equal(total, 2 * X)
    assert_allclose(normed, total / np.sqrt((total**2).mean(1, keepdims=True) + 0.5) * X[1], rtol=1e-6)
    with pytest.raises(TypeError, match="`weight` holds f64, not f32"):
        residual_norm_kernel.run(X, X, np.ones(4), 0.5, total, normed)


def test_the_stubs_are_those_of_the_module(tmp_path):
    command = [sys.executable, "-m", "nanobind.stubgen", "-q", "-m", "cubist._core", "-o"]
    kept = Path(__file__).parents[1] / "cubist/_core.pyi"
    subprocess.run([*command, tmp_path / "made.pyi"], check=True)
    assert kept.read_text() == (tmp_path / "made.pyi").read_text(), f"update them: {' '.join(command)} {kept}"
