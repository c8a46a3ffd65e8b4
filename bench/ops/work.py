"""A piece of work that cubist and PyTorch both do, its operands, and the check of cubist's result."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

type Shape = Sequence[int]
type Function = Callable[..., Any]

TYPES = {
    "f32": torch.float32,
    "bf16": torch.bfloat16,
    "f16": torch.float16,
    "f64": torch.float64,
    "i32": torch.int32,
    "i64": torch.int64,
}


@dataclass
class Work:
    """`ours(*operands)` and `peer(*operands)` give a tensor, or a tuple of them."""

    ours: Function
    peer: Function
    operands: Sequence[torch.Tensor]
    text: str = ""
    #: The result is made of the operands' own values or of integers, and must equal PyTorch's.
    exact: bool = False
    #: Many values are added up, so the reference is in f64.
    accumulates: bool = False
    #: In place of a comparison with the peer: says what is wrong with our result.
    judge: Callable[[Any], str] | None = None
    #: The bytes that must be read and written, where that is not the operands and results once each.
    traffic: int | None = None

    def check(self, result: Any) -> str:
        """What is wrong with our result, or nothing."""
        if self.judge:
            return self.judge(result)
        expected = self.peer(*(x if self.exact else self._widened(x) for x in self.operands))
        faults = (self._compare(*pair) for pair in zip(as_tuple(result), as_tuple(expected), strict=True))
        return next(filter(None, faults), "")

    def bytes_moved(self, result: Any) -> int:
        return self.traffic or sum(x.nbytes for x in (*self.operands, *as_tuple(result)))

    def _widened(self, x: torch.Tensor) -> torch.Tensor:
        if not x.is_floating_point():
            return x
        return x.float() if x.itemsize < 4 else x.double() if self.accumulates else x

    def _compare(self, got: torch.Tensor, expected: torch.Tensor) -> str:
        if got.shape != expected.shape:
            return f"the shape is {list(got.shape)}, not {list(expected.shape)}"
        got, expected = sample(got), sample(expected)
        if got.is_floating_point() and got.itemsize == 1:
            got, expected = got.float(), expected.float()
        if self.exact or not got.is_floating_point():
            right = got.to(expected.dtype) == expected
        else:
            limits = torch.finfo(got.dtype)
            tolerance = 2 * limits.eps if got.itemsize < 4 else limits.eps * (2000 if self.accumulates else 50)
            floor = tolerance * expected.abs().mean().item() + limits.tiny * limits.eps
            right = torch.isclose(got.to(expected.dtype), expected, rtol=tolerance, atol=floor)
            right |= got == expected.to(got.dtype)  # Both overflow.
        if right.all():
            return ""
        wrong = ~right
        return f"{wrong.sum()} of {got.numel()} differ, as {got[wrong][0]:g} does from {expected[wrong][0]:g}"


def as_tuple(result: Any) -> tuple[torch.Tensor, ...]:
    return tuple(result) if isinstance(result, tuple | list) else (result,)


def sample(x: torch.Tensor) -> torch.Tensor:
    """All elements; or on the CPU, where comparing is slow, a million from all over, the last among them."""
    flat = x.reshape(-1)
    step = 1 if x.is_cuda else x.numel() >> 20 | 1
    return flat[(x.numel() - 1) % step :: step]


def moments(mean: float, deviation: float) -> Callable[[torch.Tensor], str]:
    """A judge of random numbers, which two libraries draw differently."""

    def judge(result: torch.Tensor) -> str:
        values = sample(result).float()
        seen = values.mean().item(), values.std().item()
        slack = deviation * (0.02 + 6 / math.sqrt(values.numel()))
        if abs(seen[0] - mean) < slack and abs(seen[1] - deviation) < slack:
            return ""
        return f"the mean and deviation are {seen}, not {mean, deviation}"

    return judge


class Supply:
    """Operands of random numbers. Drawing them is slower than most ops, so a block is drawn once and repeated."""

    period = 4_194_301  # A prime, so that no two rows are alike.

    def __init__(self, device: str, seed: int) -> None:
        self.device = device
        torch.manual_seed(seed)
        self._block = torch.randn(self.period, device=device)

    def dense(self, shape: Shape, dtype: str) -> torch.Tensor:
        count = math.prod(shape)
        block = self._block[random.randrange(self.period - count) :][:count] if count < self.period else self._block
        if dtype.startswith("i"):
            block = block * 100
        flat = torch.empty(count, dtype=TYPES[dtype], device=self.device)
        whole, rest = divmod(count, len(block))
        block = block.roll(random.randrange(len(block))).to(flat.dtype)
        flat[: count - rest].view(whole, -1).copy_(block)
        flat[count - rest :] = block[:rest]
        return flat.view(tuple(shape))
