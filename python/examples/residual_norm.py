"""A cubist kernel as a PyTorch custom op, which works under torch.compile and in a CUDA graph."""

import residual_norm_kernel
import torch
from torch import Tensor


@torch.library.custom_op("example::residual_norm", mutates_args=())
def residual_norm(x: Tensor, residual: Tensor, weight: Tensor, epsilon: float = 1e-5) -> tuple[Tensor, Tensor]:
    """`x + residual`, and its RMS norm along the last axis."""
    total, normed = outputs(x)
    rows = [each.reshape(-1, x.shape[-1]) for each in (x, residual, total, normed)]
    residual_norm_kernel.run(rows[0], rows[1], weight, epsilon, rows[2], rows[3])
    return total, normed


@residual_norm.register_fake
def outputs(x: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    """All that the compiler needs to know."""
    return x.new_empty(x.shape), x.new_empty(x.shape)


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x, residual = torch.randn(2, 8, 128, 1024, device=device)
    weight = torch.randn(1024, device=device)

    def block() -> Tensor:
        return residual_norm(x.relu(), residual, weight)[1] * 2

    def expected() -> Tensor:
        return torch.nn.functional.rms_norm(x.relu() + residual, weight.shape, weight, 1e-5) * 2

    torch.testing.assert_close(block(), expected())
    print(f"eager on {device}: right")
    torch.testing.assert_close(torch.compile(block, fullgraph=True)(), expected())
    print("torch.compile: right")
    if device == "cuda":
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            result = block()
        x.normal_()
        graph.replay()
        torch.testing.assert_close(result, expected())
        print("CUDA graph: right")


if __name__ == "__main__":
    main()
