"""Timing side by side, the hardware's ceilings, and the table of results."""

import functools
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch

Work = Callable[[], object]


def _batch(work: Work, calls: int) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return (time.perf_counter() - start) / calls


def _run_for(work: Work, seconds: float) -> float:
    """Call `work` for about that long, and return the least time a call that a batch took."""
    deadline, calls, least = time.perf_counter() + seconds, 1, _batch(work, 1)
    while time.perf_counter() + calls * least < deadline:
        least = min(least, _batch(work, calls))
        calls *= 2
    return least


def measure(works: Mapping[str, Work], seconds: float = 0.1, rounds: int = 5) -> dict[str, float]:
    """Return each work's median seconds a call, spending about `seconds` on each, and as long to warm up.

    The works take turns, so that noise hits them alike. Each turn starts with untimed calls, since
    the threads of the library before it may still be spinning.
    """
    turn = seconds / rounds
    times: dict[str, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            times[name].append(_batch(work, max(1, int(turn / _run_for(work, turn)))))
    return {name: statistics.median(each) for name, each in times.items()}


@functools.cache
def _reads(device: str) -> tuple[int, dict[str, Work]]:
    x = torch.rand(2, 2**25, device=device)
    works: dict[str, Work] = {"sum": x.sum, "dot": lambda: x[0] @ x[1]}
    if x.is_cpu:
        # One element of each cache line leaves no arithmetic to wait for.
        works["lines"] = lambda: x[0, ::16] @ x[1, ::16]
    return x.nbytes, works


def read_bandwidth(device: str = "cpu") -> float:
    """Return the bytes a second of torch's fastest pass over 256 MB, on all threads, just now.

    On a shared host it drifts by half within minutes, so ask just before each timing.
    """
    size, works = _reads(device)
    return size / min(measure(works, seconds=0.2).values())


@functools.cache
def copy_bandwidth(device: str = "cpu", size: int = 2**27) -> float:
    """Return the bytes a second, read plus written, of a copy between two buffers of `size` bytes."""
    source, target = torch.ones(2, size // 4, device=device)
    return 2 * source.nbytes / measure({"copy": lambda: target.copy_(source)})["copy"]


def show_time(seconds: float) -> str:
    """Return a duration with three digits and a unit."""
    unit, scale = ("us", 1e6) if seconds < 0.9995e-3 else ("ms", 1e3) if seconds < 0.9995 else ("s", 1)
    return f"{seconds * scale:.3g} {unit}"


@dataclass
class Table:
    """Prints a Markdown row for each work as it is timed. Arguments on the command line filter by name."""

    title: str
    seconds: float = 0.1
    filters: list[str] = field(default_factory=lambda: sys.argv[1:])

    def __post_init__(self) -> None:
        print(f"\n### {self.title}\n")
        print("| Work | torchtf | Peers: time (peer / torchtf) | Error | Of ceiling | Target |")
        print("| --- | --- | --- | --- | --- | --- |")

    def wants(self, work: str) -> bool:
        """Whether the filters let this work through: ask before an expensive set-up."""
        return not self.filters or any(text in work for text in self.filters)

    def row(
        self,
        work: str,
        ours: Work,
        peers: Mapping[str, Work],
        *,
        error: float | None = None,
        floor: float | None = None,
        targets: Mapping[str, float] | None = None,
    ) -> dict[str, float]:
        """Time one work, and return each peer's ratio.

        `error` is against float64, and `floor` is the seconds that the hardware's ceiling allows.
        `targets` gives the least ratio by peer; its key "ceiling" is for the share of the ceiling, and
        "fastest" for the fastest peer.
        """
        if not self.wants(work):
            return {}
        times = measure({"torchtf": ours, **peers}, self.seconds)
        own = times.pop("torchtf")
        ratios = {name: seconds / own for name, seconds in times.items()}
        reached = {**ratios, "fastest": min(ratios.values(), default=0), "ceiling": (floor or 0) / own}
        verdicts = [
            f"{least:.0%} of ceiling" * (name == "ceiling")
            + f"{least:g}x {name}" * (name != "ceiling")
            + (": met" if reached[name] >= least else ": **missed**")
            for name, least in (targets or {}).items()
            if name in reached
        ]
        cells = [
            work,
            show_time(own),
            "; ".join(f"{name} {show_time(times[name])} ({ratio:.3g}x)" for name, ratio in ratios.items()),
            "" if error is None else f"{error:.0e}",
            "" if floor is None else f"{reached['ceiling']:.0%}",
            "; ".join(verdicts),
        ]
        print("| " + " | ".join(cells) + " |", flush=True)
        return ratios
