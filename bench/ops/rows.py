"""Fixed rows of memory-bound work: beside PyTorch, across GPU backends, and at a size where only the call costs."""

import math
import multiprocessing
import re
import statistics
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import cubist as cb
import torch
import torch.nn.functional as F
from timing import clock_of, wall_clock
from work import Function, Supply, Work, moments

type Row = Callable[[Supply], Work]

FLAT, MATRIX, IMAGES = [1 << 28], [16384, 8192], [256, 3, 224, 224]


def row(dtype: str, shape: list[int], ours: Function, peer: Function, weights: int = 0, **how: Any) -> Row:
    shapes = [shape, *[shape[-1:]] * weights]
    return lambda supply: Work(ours, peer, [supply.dense(each, dtype) for each in shapes], **how)


def gelu(dtype: str, shape: list[int]) -> Row:
    return row(dtype, shape, lambda x: cb.gelu(x).eval(), lambda x: F.gelu(x))


def along(name: str, dtype: str, shape: list[int], axis: int) -> Row:
    ours, peer = getattr(cb, name), getattr(torch, name)
    return row(dtype, shape, lambda x: ours(x, axis), lambda x: peer(x, axis), exact=name == "argmax", accumulates=True)


def layer_norm(dtype: str, shape: list[int]) -> Row:
    return row(dtype, shape, cb.layer_norm, lambda x, w, b: F.layer_norm(x, shape[-1:], w, b), 2, accumulates=True)


def permute(dtype: str, shape: list[int], *axes: int) -> Row:
    return row(dtype, shape, lambda x: cb.copy(x.permute(axes)), lambda x: x.permute(axes).contiguous(), exact=True)


def drawn(ours: Function, peer: Function, mean: float, deviation: float) -> Row:
    return lambda supply: Work(
        lambda x: ours(FLAT, seed=1).eval(x), peer, [supply.dense(FLAT, "f32").zero_()], judge=moments(mean, deviation)
    )


E4M3 = torch.float8_e4m3fn
GPU_ROWS = {
    "gelu f32 2^28": gelu("f32", FLAT),
    "gelu bf16 16384x8192": gelu("bf16", MATRIX),
    "sum f32 2^28": along("sum", "f32", FLAT, 0),
    "argmax f32 2^28": along("argmax", "f32", FLAT, 0),
    "sum axis 0, bf16 16384x8192": along("sum", "bf16", MATRIX, 0),
    "sum axis 1, bf16 2^24x8": along("sum", "bf16", [1 << 24, 8], 1),
    "cumsum f32 2^28": along("cumsum", "f32", FLAT, 0),
    "cumsum axis 0, f32 16384x8192": along("cumsum", "f32", MATRIX, 0),
    "softmax bf16 16384x8192": along("softmax", "bf16", MATRIX, 1),
    "softmax bf16 1024x131072": along("softmax", "bf16", [1024, 131072], 1),
    "layer norm bf16 16384x8192": layer_norm("bf16", MATRIX),
    "transpose bf16 16384x8192": permute("bf16", MATRIX, 1, 0),
    "NCHW to NHWC bf16 256x3x224x224": permute("bf16", IMAGES, 0, 2, 3, 1),
    "cast bf16 to e4m3 16384x8192": row(
        "bf16", MATRIX, lambda x: cb.cast(x, E4M3).eval(), lambda x: x.to(E4M3), exact=True
    ),
    "uniform f32 2^28": drawn(cb.uniform, torch.rand_like, 0.5, 12**-0.5),
    "normal f32 2^28": drawn(cb.normal, torch.randn_like, 0, 1),
}

SQUARE = [4096, 4096]
CPU_ROWS = {
    "softmax f32 4096x4096": along("softmax", "f32", SQUARE, 1),
    "softmax bf16 4096x4096": along("softmax", "bf16", SQUARE, 1),
    "layer norm f32 4096x4096": layer_norm("f32", SQUARE),
    "layer norm bf16 4096x4096": layer_norm("bf16", SQUARE),
    "sum f32 2^24": along("sum", "f32", [1 << 24], 0),
    "sum axis 0, f32 4096x4096": along("sum", "f32", SQUARE, 0),
    "sum axis 1, f32 4096x4096": along("sum", "f32", SQUARE, 1),
    "argmax axis 1, f32 4096x4096": along("argmax", "f32", SQUARE, 1),
    "transpose f32 4096x4096": permute("f32", SQUARE, 1, 0),
    "NCHW to NHWC f32 64x3x224x224": permute("f32", [64, *IMAGES[1:]], 0, 2, 3, 1),
}


SMALL = [4, 64]
CALL_ROWS = {
    "gelu": gelu("f32", SMALL),
    "add": row("f32", SMALL, lambda x, y: cb.add(x, y).eval(), lambda x, y: x + y, 1),
    "a * b + gelu(c)": row(
        "f32", SMALL, lambda c, a, b: (cb.lazy(a) * b + cb.gelu(c)).eval(), lambda c, a, b: a * b + F.gelu(c), 2
    ),
    "sum": along("sum", "f32", SMALL, 1),
    "softmax": along("softmax", "f32", SMALL, 1),
    "layer norm": layer_norm("f32", SMALL),
    "cumsum": along("cumsum", "f32", SMALL, 1),
    "transpose": permute("f32", SMALL, 1, 0),
}


class Table:
    """Rows that match a pattern, and the verdicts on them."""

    def __init__(self, rows: dict[str, Row], device: str, only: str) -> None:
        self.rows = {name: make for name, make in rows.items() if re.search(only, name)}
        self.device = device
        self.is_right = True
        self._ratios: dict[str, list[float]] = {}

    def __iter__(self) -> Iterator[tuple[str, Work]]:
        supply = Supply(self.device, 1)
        for name, make in self.rows.items():
            yield name, make(supply)

    def accepts(self, name: str, work: Work, result: Callable[[], Any]) -> bool:
        try:
            fault = work.check(result())
        except cb.Error as error:
            fault = str(error)
        if fault:
            print(f"WRONG {name}: {fault}")
            self.is_right = False
        return not fault

    def show(self, name: str, seconds: dict[str, float], ratios: dict[str, float]) -> None:
        times = "".join(f"{who:>9} {each * 1e6:8.2f} us" for who, each in seconds.items())
        print(f"{name:<42}{times}{''.join(f'{ratio:7.2f}x' for ratio in ratios.values())}")
        for who, ratio in ratios.items():
            self._ratios.setdefault(who, []).append(ratio)

    def finish(self) -> bool:
        for who, ratios in self._ratios.items():
            print(f"{who}: geometric mean {statistics.geometric_mean(ratios):.2f}x, least {min(ratios):.2f}x")
        return self.is_right


def compiled(work: Work) -> Callable[[], Any]:
    # A tuning that was timed beside other processes must not be kept.
    peer = torch.compile(work.peer, dynamic=False, options={"autotune_local_cache": False})
    torch.compiler.reset()
    peer(*work.operands)
    return partial(peer, *work.operands)


def fill_compile_cache(name: str) -> None:
    compiled(GPU_ROWS[name](Supply("cuda", 1)))


def beside_pytorch(rows: dict[str, Row], device: str, only: str, with_compile: bool = False) -> bool:
    """Only `GPU_ROWS` can be compiled."""
    table, clock = Table(rows, device, only), clock_of(device)
    if with_compile:
        with ProcessPoolExecutor(8, multiprocessing.get_context("spawn")) as processes:
            list(processes.map(fill_compile_cache, table.rows))
    print(f"\nRows on {device}, beside {'the faster of eager and torch.compile' if with_compile else 'PyTorch eager'}")
    for name, work in table:
        ours = partial(work.ours, *work.operands)
        if table.accepts(name, work, ours):
            contenders: dict[str, Callable[[], Any]] = {"cubist": ours, "eager": partial(work.peer, *work.operands)}
            if with_compile:
                contenders["compile"] = compiled(work)
            seconds = clock(list(contenders.values()))
            table.show(name, dict(zip(contenders, seconds, strict=True)), {"cubist": min(seconds[1:]) / seconds[0]})
    return table.finish()


def small_calls(device: str, only: str) -> bool:
    table = Table(CALL_ROWS, device, only)
    print(f"\nThe whole cost of a call from Python on {device}, with {math.prod(SMALL)} elements")
    for name, work in table:
        ours = partial(work.ours, *work.operands)
        if table.accepts(name, work, ours):
            finish = torch.cuda.synchronize if device == "cuda" else lambda: None
            seconds = wall_clock([ours, partial(work.peer, *work.operands)], finish, turn_seconds=1e-2)
            table.show(name, {"cubist": seconds[0], "eager": seconds[1]}, {"cubist": seconds[1] / seconds[0]})
    return table.finish()


def across_backends(only: str) -> bool:
    """By the wall clock, which all backends have, over many launches in a row."""
    present = [name for name in ("cuda", "vulkan", "webgpu") if f"{name}:0" in cb.devices()]
    table = Table(GPU_ROWS, "cuda", only)
    print(f"\nRows on {', '.join(present)}, with the speed of each beside the first")
    landing = torch.empty(1 << 30, dtype=torch.uint8, pin_memory=True)

    def host_room(shape: Any, dtype: Any) -> torch.Tensor:
        return landing[: math.prod(shape) * dtype.itemsize].view(dtype).view(tuple(shape))

    def fetched(run: Callable[[], cb.Tensor]) -> torch.Tensor:
        result = run()
        room = host_room(result.shape, getattr(torch, result.dtype))
        result.read(room)
        return room.cuda()

    for name, work in table:
        seconds = {}
        for device in present:
            operands = [cb.upload(host_room(x.shape, x.dtype).copy_(x), device) for x in work.operands]
            ours = partial(work.ours, *operands)
            if table.accepts(f"{name} on {device}", work, partial(fetched, ours)):
                seconds[device] = wall_clock([ours], operands[0].wait, turn_seconds=8e-3)[0]
        first, *others = seconds or [""]
        table.show(name, seconds, {device: seconds[first] / seconds[device] for device in others})
    return table.finish()
