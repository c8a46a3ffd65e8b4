"""Times cubist's ops beside PyTorch's, with every result checked. The exit status says whether all were right."""

import argparse
import ctypes
import os
import random
import sys

# By default OpenMP's idle workers spin for so long that they would run into cubist's turn.
os.environ.setdefault("GOMP_SPINCOUNT", "20000")

import matrix
import rows
import sweep
import torch

PARTS = ["calls", "rows", "matrix", "backends", "sweep"]


def keep_freed_memory() -> None:
    """Lets PyTorch reuse large results on the CPU, as cubist's pool does. Otherwise its page faults would be timed."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(mmap_max, 0)
    libc.mallopt(trim_threshold, -1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="part", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--device", choices=["cuda", "cpu"], help="each that is present by default")
    parser.add_argument("--only", default="", help="a pattern for rows' names, or for cases' numbers or ops")
    parser.add_argument("--compile", action="store_true", help="time the rows under torch.compile too")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="a fresh one by default")
    parser.add_argument("--cases", type=int, default=200)
    parser.add_argument("--bytes", type=int, nargs=2, default=(1 << 10, 1 << 30), metavar=("LEAST", "MOST"))
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"there is no part called {unknown.pop()}")

    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    devices = [options.device] if options.device else ["cuda"] * torch.cuda.is_available() + ["cpu"]
    gpu = f", {torch.cuda.get_device_name()}" if "cuda" in devices else ""
    print(f"PyTorch {torch.__version__}, {torch.get_num_threads()} threads{gpu}")
    is_right = True
    for device in devices:
        for part in options.parts or PARTS:
            if part == "calls":
                is_right &= rows.small_calls(device, options.only)
            elif part == "rows" and device == "cuda":
                is_right &= rows.beside_pytorch(rows.GPU_ROWS, device, options.only, options.compile)
            elif part == "rows":
                is_right &= rows.beside_pytorch(rows.CPU_ROWS, device, options.only)
            elif part == "matrix":
                is_right &= rows.beside_pytorch(matrix.ROWS[device], device, options.only)
            elif part == "sweep":
                is_right &= sweep.run(device, options.seed, options.cases, options.bytes, options.only)
            elif device == "cuda":
                is_right &= rows.across_backends(options.only)
    return 0 if is_right else 1


if __name__ == "__main__":
    sys.exit(main())
