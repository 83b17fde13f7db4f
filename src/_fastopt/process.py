"""The CPU quota of a Linux container, which OpenMP does not know about."""

import math

# Control groups version 2 keep the quota and its period in one file, version 1 in two.
_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def cpu_quota(root: str = "/sys/fs/cgroup") -> float:
    """Return the quota in whole cores, rounded up, or infinity if there is none."""
    for names in _FILES:
        try:
            quota, period = (int(word) for name in names for word in _words(f"{root}/{name}"))
        except (OSError, ValueError):  # no such file, or a quota of "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return math.inf


def _words(path: str) -> list[bytes]:
    with open(path, "rb") as file:
        return file.read().split()
