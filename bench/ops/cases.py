"""Draws the cases of the sweep: an op, a shape, an axis, a type and a layout."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cubist as cb
import torch
import torch.nn.functional as F
from work import TYPES, Function, Supply, Work, moments

FLOATS = {"f32": 45, "bf16": 35, "f16": 15, "f64": 5}
NUMBERS = FLOATS | {"i32": 8, "i64": 4}
LAYOUTS = {"contiguous": 60, "permuted": 25, "sliced": 15}


class Draw(random.Random):
    """One case's choices. They depend on the seed and the case's number alone."""

    def __init__(self, seed: int, number: int, supply: Supply, least_bytes: int, most_bytes: int) -> None:
        super().__init__(f"{seed}/{number}")
        self.supply = supply
        self.op: Op = self.choices(OPS, [op.weight for op in OPS])[0]
        most_bytes = min(most_bytes, self.op.most_cpu_bytes) if supply.device == "cpu" else most_bytes
        self.bytes = least_bytes * (most_bytes / least_bytes) ** self.random()
        self.dtype = self.weighted(self.op.types)
        self.layout = self.weighted(self.op.layouts)
        self.described = ""

    def weighted[T](self, weights: dict[T, int]) -> T:
        return self.choices(list(weights), list(weights.values()))[0]

    def extent(self, about: float) -> int:
        """Half are powers of two, and a quarter multiples of 8."""
        kind = self.random()
        if kind < 0.5:
            return 1 << max(1, round(math.log2(max(about, 1))))
        return round(about / 8) * 8 if kind < 0.75 and about > 8 else max(2, round(about))

    def shape(self, least_rank: int = 1) -> list[int]:
        rank = max(self.weighted({1: 15, 2: 45, 3: 25, 4: 15}), least_rank, 2 if self.layout == "permuted" else 1)
        left = self.bytes / TYPES[self.dtype].itemsize
        shares = [self.uniform(0.15, 1) for _ in range(rank)]
        shape = []
        while shares:
            whole = sum(shares)
            shape.append(self.extent(left ** (shares.pop() / whole)))
            left /= shape[-1]
        return shape

    def axis(self, x: torch.Tensor) -> int:
        """The last, half of the time."""
        return int(x.ndim - 1 if self.random() < 0.5 else self.randrange(max(1, x.ndim - 1)))

    def tensor(self, shape: list[int] | None = None) -> torch.Tensor:
        """The main operand, in the case's layout."""
        shape = shape or self.shape()
        if self.layout == "permuted":
            order = list(range(len(shape)))
            while order == sorted(order):
                self.shuffle(order)
            x = self.dense([shape[axis] for axis in order]).permute([order.index(i) for i in range(len(order))])
        elif self.layout == "sliced":
            first, step = self.choice([(1, 1), (shape[-1], 1), (0, 2)])  # A shift, the half of a chunk, every other.
            x = self.dense([*shape[:-1], first + shape[-1] * step])[..., first::step]
        else:
            x = self.dense(shape)
        strides = "" if x.is_contiguous() else f" strides {list(x.stride())}"
        self.described = f"{self.dtype} {shape}{strides}{f' offset {x.storage_offset()}' * (x.storage_offset() > 0)}"
        return x

    def dense(self, shape: Any) -> torch.Tensor:
        return self.supply.dense(shape, self.dtype)

    def partner(self, x: torch.Tensor) -> torch.Tensor:
        """A contiguous operand of the same shape, or a row, or a column."""
        return self.dense(self.choices([x.shape, x.shape[-1:], (*x.shape[:-1], 1)], [2, 1, 1])[0])


@dataclass
class Op:
    name: str
    make: Callable[[Draw], Work]
    weight: int
    types: dict[str, int]
    layouts: dict[str, int]
    most_cpu_bytes: int


OPS: list[Op] = []
type Maker = Callable[[Draw], Work]


def op(
    weight: int, types: dict[str, int] = FLOATS, layouts: dict[str, int] = LAYOUTS, most_cpu_bytes: int = 1 << 40
) -> Callable[[Maker], Maker]:
    """Enters an op, to be drawn `weight` times in a hundred."""

    def enter(make: Maker) -> Maker:
        OPS.append(Op(make.__name__.rstrip("_"), make, weight, types, layouts, most_cpu_bytes))
        return make

    return enter


@op(8)
def unary(d: Draw) -> Work:
    name = d.choice(["gelu", "silu", "relu", "exp", "tanh", "sigmoid"])
    ours, peer = getattr(cb, name), getattr(F if name in ("gelu", "silu") else torch, name)
    return Work(lambda x: ours(x).eval(), peer, [d.tensor()], name)


@op(9, NUMBERS)
def binary(d: Draw) -> Work:
    x = d.tensor()
    y = d.partner(x)
    if d.random() < 0.5:
        return Work(lambda x, y: cb.add(x, y).eval(), lambda x, y: x + y, [x, y], f"+ {list(y.shape)}")
    return Work(lambda x, y: cb.multiply(x, y).eval(), lambda x, y: x * y, [x, y], f"* {list(y.shape)}")


@op(4)
def cast(d: Draw) -> Work:
    name = d.choice([name for name in ("f32", "bf16", "f16") if name != d.dtype])
    to = TYPES[name]
    return Work(lambda x: cb.cast(x, to).eval(), lambda x: x.to(to), [d.tensor()], f"to {name}")


@op(9)
def fused_map(d: Draw) -> Work:
    x = d.tensor()
    y, z = d.partner(x), d.partner(x)
    forms: list[tuple[str, Function, Function, int]] = [
        ("y*z+gelu(x)", lambda x, y, z: (cb.lazy(y) * z + cb.gelu(x)).eval(), lambda x, y, z: y * z + F.gelu(x), 3),
        ("silu(x)*y", lambda x, y: (cb.silu(x) * y).eval(), lambda x, y: F.silu(x) * y, 2),
        ("relu(x+y)", lambda x, y: cb.relu(cb.lazy(x) + y).eval(), lambda x, y: torch.relu(x + y), 2),
        ("x+0.5*y", lambda x, y: (cb.lazy(y) * 0.5 + x).eval(), lambda x, y: torch.add(x, y, alpha=0.5), 2),
        (
            "where(x>0,x,y)",
            lambda x, y: cb.where(cb.lazy(x) > 0, x, y).eval(),
            lambda x, y: torch.where(x > 0, x, y),
            2,
        ),
    ]
    text, ours, peer, operands = d.choice(forms)
    chosen = [x, y, z][:operands]
    return Work(ours, peer, chosen, f"{text} with {' '.join(str(list(each.shape)) for each in chosen[1:])}")


@op(4)
def fused_sum(d: Draw) -> Work:
    x = d.tensor()
    y, axis = d.partner(x), d.axis(x)
    where = f"axis {axis} with {list(y.shape)}"
    if d.random() < 0.5:
        return Work(
            lambda x, y: cb.sum(cb.lazy(x) * y, axis),
            lambda x, y: (x * y).sum(axis),
            [x, y],
            f"sum(x*y) {where}",
            accumulates=True,
        )
    return Work(
        lambda x, y: cb.mean(cb.abs(cb.lazy(x) - y), axis),
        lambda x, y: (x - y).abs().mean(axis),
        [x, y],
        f"mean(abs(x-y)) {where}",
        accumulates=True,
    )


@op(7, NUMBERS, {"contiguous": 15, "permuted": 70, "sliced": 15})
def copy(d: Draw) -> Work:
    dense = torch.contiguous_format
    return Work(cb.copy, lambda x: x.clone(memory_format=dense), [d.tensor()], exact=True)


@op(1, NUMBERS)
def fill(d: Draw) -> Work:
    x = d.tensor()

    def judge(result: torch.Tensor) -> str:
        return "" if (result == 3).all() else "an element is not 3"

    return Work(lambda x: cb.fill(x, 3), lambda x: x.fill_(3), [x], judge=judge, traffic=x.nbytes)


@op(3, NUMBERS)
def concatenate(d: Draw) -> Work:
    count = d.randint(2, 4)
    d.bytes /= count
    x = d.tensor()
    axis = d.axis(x)
    parts = [x, *(d.dense(x.shape) for _ in range(count - 1))]
    text = f"{count} parts, axis {axis}"
    return Work(lambda *xs: cb.concatenate(xs, axis), lambda *xs: torch.cat(xs, axis), parts, text, exact=True)


@op(3, NUMBERS)
def take(d: Draw) -> Work:
    x = d.tensor()
    axis = 0 if d.random() < 0.6 else d.axis(x)
    indices = torch.randint(x.shape[axis], x.shape[axis : axis + 1], device=x.device)
    return Work(
        lambda x, i: cb.take(x, i, axis).eval(),
        lambda x, i: x.index_select(axis, i),
        [x, indices],
        f"axis {axis}",
        exact=True,
    )


@op(2, NUMBERS, most_cpu_bytes=1 << 28)
def put(d: Draw) -> Work:
    x = d.tensor()
    axis = 0 if d.random() < 0.6 else d.axis(x)
    indices = torch.randperm(x.shape[axis], device=x.device)
    ours, theirs = (torch.zeros(x.shape, dtype=x.dtype, device=x.device) for _ in range(2))
    return Work(
        lambda x, i: cb.put(ours, i, x, axis),
        lambda x, i: theirs.index_copy_(axis, i, x),
        [x, indices],
        f"axis {axis}",
        exact=True,
    )


def reduction(d: Draw, ours: Function, peer: Function, *, exact: bool = False) -> Work:
    """Over one axis, or all, or all but one."""
    x = d.tensor()
    one = d.axis(x)
    others = tuple(axis for axis in range(x.ndim) if axis != one)
    axes = d.choices([one, None, others if len(others) > 1 else one], [70, 15, 15])[0]
    return Work(lambda x: ours(x, axes), lambda x: peer(x, axes), [x], f"axis {axes}", exact, accumulates=not exact)


@op(7, NUMBERS)
def sum_(d: Draw) -> Work:
    return reduction(d, cb.sum, torch.sum)


@op(3)
def mean(d: Draw) -> Work:
    return reduction(d, cb.mean, torch.mean)


@op(2)
def variance(d: Draw) -> Work:
    return reduction(d, cb.variance, lambda x, axes: torch.var(x, axes, correction=0))


@op(4, NUMBERS)
def max_(d: Draw) -> Work:
    return reduction(d, cb.max, lambda x, axes: x.max() if axes is None else x.amax(axes), exact=True)


@op(3, NUMBERS)
def argmax(d: Draw) -> Work:
    x = d.tensor()
    axis = d.axis(x)
    return Work(lambda x: cb.argmax(x, axis), lambda x: x.argmax(axis), [x], f"axis {axis}", exact=True)


@op(6)
def softmax(d: Draw) -> Work:
    x = d.tensor()
    axis = -1 if d.random() < 0.6 else d.axis(x)
    name = d.choices(["softmax", "log_softmax"], [3, 1])[0]
    ours, peer = getattr(cb, name), getattr(torch, name)
    return Work(lambda x: ours(x, axis), lambda x: peer(x, axis), [x], f"{name} axis {axis}", accumulates=True)


@op(4)
def layer_norm(d: Draw) -> Work:
    x = d.tensor(d.shape(2))
    row = x.shape[-1:]
    operands = [x, d.dense(row), d.dense(row)]
    return Work(cb.layer_norm, lambda x, w, b: F.layer_norm(x, row, w, b), operands, accumulates=True)


@op(3)
def rms_norm(d: Draw) -> Work:
    x = d.tensor(d.shape(2))
    row = x.shape[-1:]
    return Work(cb.rms_norm, lambda x, w: F.rms_norm(x, row, w, 1e-5), [x, d.dense(row)], accumulates=True)


@op(4, NUMBERS)
def cumsum(d: Draw) -> Work:
    x = d.tensor()
    axis = d.axis(x)
    return Work(
        lambda x: cb.cumsum(x, axis), lambda x: x.cumsum(axis, dtype=x.dtype), [x], f"axis {axis}", accumulates=True
    )


# On the CPU, PyTorch takes seconds for one call of the next few on more.
@op(2, NUMBERS, most_cpu_bytes=1 << 24)
def sort(d: Draw) -> Work:
    x = d.tensor()
    axis = -1 if d.random() < 0.6 else d.axis(x)
    return Work(
        lambda x: cb.sort_indexed(x, axis), lambda x: x.sort(dim=axis, stable=True), [x], f"axis {axis}", exact=True
    )


@op(2, most_cpu_bytes=1 << 27)
def top_k(d: Draw) -> Work:
    x = d.tensor()
    k = min(x.shape[-1], d.choice([2, 5, 8, 50, 256]))

    def judge(result: tuple[torch.Tensor, torch.Tensor]) -> str:
        """PyTorch may give any of equal values' indices."""
        values, indices = result
        is_right = torch.equal(values, x.topk(k).values) and torch.equal(values, x.gather(-1, indices.long()))
        return "" if is_right else "the values or their indices differ"

    return Work(lambda x: cb.top_k(x, k), lambda x: x.topk(k), [x], f"k {k}", judge=judge)


@op(2, NUMBERS, most_cpu_bytes=1 << 26)
def compact(d: Draw) -> Work:
    x = d.tensor()
    mask = d.supply.dense(x.shape, "f32") > d.choice([0, 1.5])
    return Work(cb.compact, torch.masked_select, [x, mask], exact=True)


@op(1, {"i32": 1, "i64": 1}, {"contiguous": 1}, most_cpu_bytes=1 << 28)
def histogram(d: Draw) -> Work:
    bins = d.choice([16, 256, 4096])
    x = d.tensor([math.prod(d.shape())]).random_(bins)
    return Work(lambda x: cb.bincount(x, bins), lambda x: x.bincount(minlength=bins), [x], f"{bins} bins", exact=True)


@op(3, layouts={"contiguous": 1}, most_cpu_bytes=1 << 26)
def random_(d: Draw) -> Work:
    x = d.tensor().zero_()
    shape, dtype = tuple(x.shape), x.dtype
    forms: list[tuple[str, Function, Function, Function]] = [
        (
            "uniform",
            lambda x: cb.uniform(shape, seed=1, dtype=dtype).eval(x),
            torch.Tensor.uniform_,
            moments(0.5, 12**-0.5),
        ),
        ("normal", lambda x: cb.normal(shape, seed=1, dtype=dtype).eval(x), torch.Tensor.normal_, moments(0, 1)),
        (
            "bernoulli",
            lambda x: cb.bernoulli(shape, 0.8, seed=1).eval(x),
            lambda x: x.bernoulli_(0.8),
            moments(0.8, 0.4),
        ),
    ]
    name, ours, peer, judge = d.choice(forms)
    return Work(ours, peer, [x], name, judge=judge, traffic=x.nbytes)


@op(1, {"f32": 1, "bf16": 1})
def quantize(d: Draw) -> Work:
    """To int8, with a scale for each row."""
    x = d.tensor(d.shape(2))

    def peer(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        scales = x.abs().amax(-1, keepdim=True) / 127
        return (x / scales).round_().to(torch.int8), scales

    def judge(result: Any) -> str:
        rows = x.reshape(-1, x.shape[-1]).float()
        scales = rows.abs().amax(-1, keepdim=True) / 127
        is_near = (result.codes.view(torch.int8) - rows / scales).abs().max() < 0.501
        return "" if is_near and torch.allclose(result.scales, scales) else "a code or a scale differs"

    traffic = x.nbytes + x.numel() + 4 * math.prod(x.shape[:-1])
    return Work(lambda x: cb.quantize(x, "int8", block=-1), peer, [x], judge=judge, traffic=traffic)


@op(3, {"f32": 45, "bf16": 35, "f16": 15}, {"contiguous": 1, "channels last": 1})
def pool(d: Draw) -> Work:
    count = d.bytes / TYPES[d.dtype].itemsize
    side = d.choice([side for side in (7, 14, 28, 56, 112, 224) if side == 7 or side * side * 16 <= count])
    channels = min(d.choice([32, 64, 128, 256, 512]), d.extent(count / side**2))
    x = d.tensor([max(1, round(count / side**2 / channels)), channels, side, side])
    if d.layout == "channels last":
        x = x.contiguous(memory_format=torch.channels_last)
    name, theirs = d.choice([("max_pool", "max_pool2d"), ("average_pool", "avg_pool2d")])
    ours, peer = getattr(cb, name), getattr(F, theirs)
    window, stride, padding = d.choice([(2, 2, 0), (3, 2, 1), (3, 1, 1)])
    return Work(
        lambda x: ours(x, (window, window), stride, padding),
        lambda x: peer(x, window, stride, padding),
        [x],
        f"{name} {window} stride {stride} {d.layout}",
    )
