"""PyTorch's tensors, streams, allocator and graphs."""

import runpy
import weakref
from pathlib import Path

import cubist as cb
import numpy as np
import pytest
from exporter import Exporter

torch = pytest.importorskip("torch")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")
on_each = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_cuda)])


@on_each
@pytest.mark.parametrize(
    "dtype", ["bool", "uint8", "int16", "int64", "float8_e4m3fn", "float16", "bfloat16", "float64", "complex64"]
)
def test_gives_tensors_of_each_type(device, dtype):
    x = torch.arange(24.0, device=device).view(4, 6).to(getattr(torch, dtype))[1:, ::2].T
    assert cb.lazy(x).dtype == dtype
    torch.testing.assert_close(cb.copy(x), x, rtol=0, atol=0)


@on_each
def test_fuses_and_fills(device):
    a, b, c = torch.randn(3, 5, 7, device=device)
    expected = a * b + torch.nn.functional.gelu(c)
    expression = a * cb.lazy(torch.nn.Parameter(b)) + cb.gelu(c)
    torch.testing.assert_close(cb.sum(expression), expected.sum())
    torch.testing.assert_close(cb.cast(expression, torch.bfloat16).eval(), expected.bfloat16())
    assert expression.eval(out=c) is c
    torch.testing.assert_close(c, expected)
    assert cb.softmax(a[:0]).shape == (0, 7)


def test_an_expression_holds_its_tensors():
    x = torch.ones(3)
    expression, watched = cb.lazy(x), weakref.ref(x)
    del x
    assert watched() is not None
    del expression
    assert watched() is None


def test_the_first_array_decides_the_result():
    assert type(cb.maximum(torch.ones(2), np.ones(2)).eval()) is torch.Tensor
    assert type(cb.maximum(np.ones(2), torch.ones(2)).eval()) is np.ndarray


def test_refuses_what_dlpack_cannot_describe():
    z = torch.randn(3, dtype=torch.complex64)
    for pending in (z.conj(), z.conj().imag, z.conj().imag[0]):
        with pytest.raises(ValueError, match="`x` has a change of sign pending"):
            cb.copy(pending)
    with pytest.raises(TypeError, match="`x` cannot be shared through DLPack"):
        cb.copy(z.to_sparse())
    with pytest.raises(cb.Error, match="out"):
        cb.copy(z, out=z[0].expand(3))


@needs_cuda
def test_refuses_two_devices_or_streams():
    x = torch.ones(3, device="cuda")
    with pytest.raises(ValueError, match="`weight` is on cpu, but `x` is on cuda:0"):
        cb.rms_norm(x, x.cpu())
    with pytest.raises(ValueError, match="`weight` and `x` are from libraries that do not share a stream"):
        cb.rms_norm(x, cb.upload(x.cpu(), "cuda"))


@needs_cuda
def test_runs_on_the_current_stream():
    x = torch.zeros(1 << 20, device="cuda")
    cb.sum(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        x.fill_(1)
        total = cb.sum(x)
        assert not torch.cuda.current_stream().query()
        assert total.item() == 1 << 20


@needs_cuda
def test_results_come_from_the_allocator():
    x = torch.ones(1 << 20, device="cuda")
    before = torch.cuda.memory_allocated()
    result = cb.exp(x).eval()
    assert torch.cuda.memory_allocated() == before + x.nbytes
    del result
    assert torch.cuda.memory_allocated() == before
    with pytest.raises(cb.OutOfMemory):
        cb.copy(x.expand(1 << 20, -1))


@needs_cuda
def test_joins_a_captured_graph():
    x = torch.zeros(64, 50_000, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = cb.sum(cb.abs(x)), cb.softmax(x), cb.cumsum(cb.abs(x)), cb.sort(x), cb.top_k(x, 5)[0]
    for _ in range(2):
        x.normal_()
        graph.replay()
        expected = x.abs().sum(), x.softmax(1), x.abs().cumsum(1), x.sort().values, x.topk(5).values
        torch.testing.assert_close(results, expected, rtol=1e-4, atol=1e-8)


@needs_cuda
def test_serves_a_library_with_no_exchange_api():
    x = torch.randn(1000, device="cuda")
    torch.testing.assert_close(torch.from_dlpack(cb.exp(Exporter(x)).eval()), x.exp())


def test_the_custom_op_example():
    runpy.run_path(str(Path(__file__).parents[1] / "examples/residual_norm.py"), run_name="__main__")
