"""Measuring one piece of work apart from the benchmark's own process. Linux only."""

import multiprocessing
import re
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil


def own_process(method="spawn"):
    return ProcessPoolExecutor(1, multiprocessing.get_context(method))


def peak_megabytes():
    return int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def peak_megabytes_of_children(is_running):
    """Samples all that this process has started. A page that they share counts once."""
    peak = 0
    while is_running():
        with suppress(psutil.Error):
            children = psutil.Process().children(recursive=True)
            peak = max(peak, sum(child.memory_full_info().pss for child in children))
        time.sleep(0.2)
    return peak / 1e6
