"""Side-by-side timing. Runs vary, so contenders take turns and only ratios are reported."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence


def interleaved(contenders: Mapping[str, Callable[[], object]], rounds: int) -> dict[str, float]:
    """Each contender's median seconds, after one round to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            start = time.perf_counter()
            work()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(times[1:]) for name, times in seconds.items()}


def python(*arguments: str, allowed: Sequence[int] = (0,)) -> None:
    """Run a fresh interpreter, discarding what it prints."""
    done = subprocess.run([sys.executable, *arguments], capture_output=True, check=False)
    if done.returncode not in allowed:
        sys.exit(done.stderr.decode(errors="replace"))


def peak_gigabytes(*arguments: str) -> float:
    """The most memory that a fresh interpreter holds. Needs Linux or macOS."""
    process = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {arguments[:4]}")
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9


def report(what: str, value: float, target: str) -> None:
    print(f"{what}: {value:.2f} (target: {target})")
