"""Fused tensor operations on NumPy and PyTorch arrays, with no copy, on the CPU and on GPUs."""

from cubist._core import *  # noqa: F403
