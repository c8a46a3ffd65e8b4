"""Runs freshly drawn cases beside PyTorch eager, and sums them up."""

import itertools
import re
import statistics
from dataclasses import dataclass
from functools import partial

import cubist as cb
import torch
from cases import Draw
from timing import clock_of
from work import Supply

LARGE = 64 << 20


@dataclass
class Outcome:
    op: str
    layout: str
    text: str
    ours: float
    peer: float
    is_large: bool
    #: Bytes a second, as a share of what a copy of 1 GB moves.
    share: float

    @property
    def ratio(self) -> float:
        return self.peer / self.ours

    def __str__(self) -> str:
        times = f"{self.ours * 1e6:10.1f} {self.peer * 1e6:10.1f}"
        return f"{self.ratio:7.2f}x {times} {f'{self.share:.2f}' if self.is_large else '':>5}  {self.text}"


HEADING = "   ratio  cubist us PyTorch us  copy  case"


def run(device: str, seed: int, count: int, sizes: tuple[int, int], only: str) -> bool:
    """Runs the cases whose number or op `only` matches, and says whether all were right."""
    clock, supply = clock_of(device), Supply(device, seed)
    source = supply.dense([sizes[1] // 4], "f32")
    bandwidth = 2 * source.nbytes / clock([partial(torch.empty_like(source).copy_, source)])[0]
    del source
    print(f"\nSweep on {device} with --seed {seed}. A copy moves {bandwidth / 1e9:.0f} GB/s.\n{HEADING}")

    outcomes, faults = [], []
    for number in range(count):
        draw = Draw(seed, number, supply, *sizes)
        if only and not (re.fullmatch(only, str(number)) or re.fullmatch(only, draw.op.name)):
            continue
        work = draw.op.make(draw)
        text = f"#{number} {draw.op.name} {draw.described} {work.text}"
        try:
            result = work.ours(*work.operands)
            fault = work.check(result)
        except cb.Error as error:
            fault = str(error)
        if fault:
            faults.append(f"WRONG {text}: {fault}")
            print(faults[-1])
            continue
        moved = work.bytes_moved(result)
        del result
        ours, peer = clock([partial(work.ours, *work.operands), partial(work.peer, *work.operands)])
        is_large = work.operands[0].nbytes > LARGE and draw.op.name not in ("sort", "top_k")
        outcomes.append(Outcome(draw.op.name, draw.layout, text, ours, peer, is_large, moved / ours / bandwidth))
        print(outcomes[-1])
        del work

    if outcomes:
        summarise(outcomes)
    print(f"{len(faults)} wrong", *faults, sep="\n")
    return not faults


def summarise(outcomes: list[Outcome]) -> None:
    def line(name: str, some: list[Outcome]) -> str:
        ratios = [each.ratio for each in some]
        return f"{name:<12} {len(some):5} {statistics.geometric_mean(ratios):7.2f}x {min(ratios):7.2f}x"

    print(f"\nThe worst cases\n{HEADING}", *sorted(outcomes, key=lambda each: each.ratio)[:25], sep="\n")
    large = sorted((each for each in outcomes if each.is_large), key=lambda each: each.share)
    print(f"\nThe furthest from a copy\n{HEADING}", *large[:15], sep="\n")
    print("\nop           cases    mean    least")
    for op, some in itertools.groupby(sorted(outcomes, key=lambda each: each.op), lambda each: each.op):
        print(line(op, list(some)))
    print(line("all", outcomes))
    print(f"{sum(each.ratio < 0.7 for each in outcomes)} under 0.7x")
    for layout in sorted({each.layout for each in large}):
        shares = [each.share for each in large if each.layout == layout]
        print(f"Over 64 MB, {layout}: {statistics.mean(shares):.2f} of a copy, over {len(shares)} cases")
