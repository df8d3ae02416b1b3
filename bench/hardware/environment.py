"""The hardware and software on which something was measured."""

import platform
import time
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

PACKAGES = ("faultgraph", "torch", "dgl", "torch_geometric", "numpy", "scipy", "scikit-learn")


def describe_environment(device: object = "cpu") -> dict[str, Any]:
    """Timings are comparable only between environments whose `hardware` is equal. `load` is per core."""
    hardware = {
        "cpu": _cpu_name(),
        "cores": usable_cores(),
        "memory_gb": round(psutil.virtual_memory().total / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
    }
    if str(device).startswith("cuda"):
        import torch

        hardware["gpu"] = torch.cuda.get_device_name(str(device))
    load = round(psutil.getloadavg()[0] / (psutil.cpu_count() or 1), 2)
    return {"hardware": hardware, "versions": dict(_versions()), "load": load}


def usable_cores() -> int:
    """Physical cores, less those that an affinity mask or a container's quota keeps from this process."""
    from loky import cpu_count

    return int(cpu_count(only_physical_cores=True))


class Stopwatch:
    """Times some work, and tells whether other programs kept it from its core."""

    BUSY_SHARE = 0.2

    def __init__(self) -> None:
        self._start = time.perf_counter(), _waited_for_a_core()

    def read(self) -> tuple[float, bool]:
        """The seconds since the start, and whether the machine was busy."""
        seconds, waited = time.perf_counter() - self._start[0], _waited_for_a_core() - self._start[1]
        return seconds, waited > self.BUSY_SHARE * seconds


def _waited_for_a_core() -> float:
    """Seconds that this thread was ready to run, and did not. Outside Linux, any wait has to count."""
    try:
        return int(Path("/proc/thread-self/schedstat").read_text().split()[1]) / 1e9
    except OSError:
        return time.perf_counter() - time.thread_time()


def idle_cores() -> float:
    """Just now. The load average takes a minute to notice a program that has started or ended."""
    return sum(1 - percent / 100 for percent in psutil.cpu_percent(0.1, percpu=True))


@cache
def _cpu_name() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    for line in cpuinfo.read_text().splitlines() if cpuinfo.exists() else []:
        if line.startswith("model name"):
            return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


@cache
def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in PACKAGES:
        for distribution in metadata.distributions(name=package):
            versions.setdefault(package, distribution.version)
    return versions
