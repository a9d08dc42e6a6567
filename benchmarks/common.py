"""Timing and printing that the benchmarks share."""

import platform
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

CITATIONS = ("cora", "citeseer", "pubmed")


def citation(name):
    import nodewave as nw

    return getattr(nw.datasets, f"load_{name}")()


def step_time(step, seconds=1.0, least=5):
    """Return the median time of a call, after a warm-up."""
    for _ in range(least // 2):
        step()
    times, end = [], time.perf_counter() + seconds
    while len(times) < least or time.perf_counter() < end:
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def fit_step_time(model, *data):
    """Return the median time between the steps of a real ``fit``."""
    stamps = []
    model.fit(*data, progress=lambda _: stamps.append(time.perf_counter()))
    return float(np.median(np.diff(stamps[3:])))


def process(*arguments):
    """Run Python on the arguments; return its seconds, its peak memory in GB and its output."""
    # A process inherits its parent's peak memory, so a small one stands in between.
    measure = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", measure, sys.executable, *map(str, arguments)]
    *output, last = subprocess.run(
        command, check=True, stdout=subprocess.PIPE, text=True
    ).stdout.splitlines()
    seconds, kilobytes = map(float, last.split())
    return seconds, kilobytes / 1e6, "\n".join(output)


def percent(scores):
    return f"{100 * np.mean(scores):.1f} ± {100 * np.std(scores):.1f}"


def heading(*cells):
    info = Path("/proc/cpuinfo")
    names = (
        [line for line in info.read_text().splitlines() if "model name" in line]
        if info.exists()
        else []
    )
    print(
        f"\n{len(names)} × {names[0].split(': ')[1]}" if names else platform.processor(), end="\n\n"
    )
    row(*cells)
    row(*["---"] * len(cells))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
