"""Times contenders in turns, so that all meet the same machine. Each function gives their medians, in seconds."""

import statistics
import time
from collections.abc import Callable, Sequence

import torch

type Contender = Callable[[], object]


class DeviceClock:
    """Times by CUDA events, with the L2 cache emptied first. That lets the host run ahead, and hides its cost."""

    def __init__(self) -> None:
        self._ballast = torch.empty(256 << 20, dtype=torch.uint8, device="cuda")

    def __call__(self, contenders: Sequence[Contender]) -> list[float]:
        first = self._rounds(contenders, 1)
        rounds = max(3, min(31, int(0.02 / sum(times[0] for times in first))))
        return [statistics.median(times) for times in self._rounds(contenders, rounds)]

    def _rounds(self, contenders: Sequence[Contender], rounds: int) -> list[list[float]]:
        marks = []
        for _ in range(rounds):
            for contender in contenders:
                start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
                self._ballast.zero_()
                start.record()
                contender()
                end.record()
                marks.append((start, end))
        torch.cuda.synchronize()
        seconds = [start.elapsed_time(end) / 1e3 for start, end in marks]
        return [seconds[turn :: len(contenders)] for turn in range(len(contenders))]


def wall_clock(
    contenders: Sequence[Contender], finish: Callable[[], object] = lambda: None, turn_seconds: float = 2e-3
) -> list[float]:
    """Times by the host's clock, up to the end of `finish`. A turn is as many calls as fill `turn_seconds`."""

    def timed(contender: Contender, calls: int) -> float:
        start = time.perf_counter()
        for _ in range(calls):
            contender()
        finish()
        return (time.perf_counter() - start) / calls

    times: list[list[float]] = [[] for _ in contenders]
    deadline = time.perf_counter() + 0.1
    for turn in range(5):
        for contender, seen in zip(contenders, times, strict=True):
            time.sleep(2e-3)  # The last one's workers stop spinning.
            once = timed(contender, 1)  # And this one's wake up.
            if once < 10 * turn_seconds:
                once = timed(contender, 1) if once < turn_seconds else once
                once = timed(contender, max(1, int(turn_seconds / once)))
            seen.append(once)
        if turn >= 2 and time.perf_counter() > deadline:
            break
    return [statistics.median(seen) for seen in times]


def clock_of(device: str) -> Callable[[Sequence[Contender]], list[float]]:
    return DeviceClock() if device == "cuda" else wall_clock
