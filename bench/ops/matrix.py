"""Fixed rows of matrix work, for each device."""

from functools import partial

import cubist as cb
import torch
import torch.nn.functional as F
from rows import Row
from torch.nn.attention import SDPBackend, sdpa_kernel
from work import Work


def attention(dtype: str, shape: list[int], queries: int | None = None, causal: bool = False) -> Row:
    """`shape` is that of the keys."""
    ways = [SDPBackend.CUDNN_ATTENTION, SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

    def peer(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
        with sdpa_kernel(ways, set_priority=True):
            return F.scaled_dot_product_attention(q, k, v, is_causal=causal)

    shapes = [[*shape[:2], queries or shape[2], shape[3]], shape, shape]
    ours = partial(cb.attention, causal=causal)
    return lambda supply: Work(ours, peer, [supply.dense(each, dtype) for each in shapes], accumulates=True)


def linear(dtype: str, m: int, n: int, k: int) -> Row:
    return lambda supply: Work(
        lambda x, w, b: cb.matmul(x, w.T, epilogue=lambda sums: cb.gelu(sums + b)),
        lambda x, w, b: F.gelu(F.linear(x, w, b)),
        [supply.dense(each, dtype) for each in ([m, k], [n, k], [n])],
        accumulates=True,
    )


def conv(dtype: str, images: list[int], filters: int, side: int, stride: int = 1, groups: int = 1) -> Row:
    """With channels last in memory."""
    shapes = [images, [filters, images[1] // groups, side, side]]
    return lambda supply: Work(
        lambda x, w: cb.conv(x, w, stride, side // 2, 1, groups),
        lambda x, w: F.conv2d(x, w, None, stride, side // 2, 1, groups),
        [supply.dense(each, dtype).contiguous(memory_format=torch.channels_last) for each in shapes],
        accumulates=True,
    )


ROWS = {
    "cuda": {
        "linear, bias, gelu bf16 16384x4096x1024": linear("bf16", 16384, 4096, 1024),
        "conv bf16 64x128x56x56 to 128, 3x3": conv("bf16", [64, 128, 56, 56], 128, 3),
        "conv bf16 64x3x224x224 to 64, 7x7/2": conv("bf16", [64, 3, 224, 224], 64, 7, stride=2),
        "depthwise bf16 64x192x56x56, 7x7": conv("bf16", [64, 192, 56, 56], 192, 7, groups=192),
        "attention bf16 4x16x4096x128": attention("bf16", [4, 16, 4096, 128]),
        "attention bf16 4x16x4096x128, causal": attention("bf16", [4, 16, 4096, 128], causal=True),
        "attention bf16 4x16x4096x64": attention("bf16", [4, 16, 4096, 64]),
        "attention f16 8x12x1000x80, causal": attention("f16", [8, 12, 1000, 80], causal=True),
        "attention bf16 8x32x8192x128, one query": attention("bf16", [8, 32, 8192, 128], queries=1),
    },
    "cpu": {
        "linear, bias, gelu f32 1024x1024x1024": linear("f32", 1024, 1024, 1024),
        "conv f32 4x128x56x56 to 128, 3x3": conv("f32", [4, 128, 56, 56], 128, 3),
        "conv f32 4x3x224x224 to 64, 7x7/2": conv("f32", [4, 3, 224, 224], 64, 7, stride=2),
        "depthwise f32 4x192x56x56, 7x7": conv("f32", [4, 192, 56, 56], 192, 7, groups=192),
        "attention f32 1x12x1024x64": attention("f32", [1, 12, 1024, 64]),
        "attention f32 1x12x1024x64, causal": attention("f32", [1, 12, 1024, 64], causal=True),
        "attention f32 1x32x4096x128, one query": attention("f32", [1, 32, 4096, 128], queries=1),
    },
}
