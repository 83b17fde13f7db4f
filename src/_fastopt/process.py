"""What Linux knows about this process, and OpenMP does not."""

import math
import os

# Control groups version 2 keep the quota and its period in one file, version 1 in two.
_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def cpu_quota(root: str = "/sys/fs/cgroup") -> float:
    """Return a container's CPU quota in whole cores, rounded up, or infinity if there is none."""
    for names in _FILES:
        try:
            quota, period = (int(word) for name in names for word in _words(f"{root}/{name}"))
        except (OSError, ValueError):  # no such file, or a quota of "max"
            continue
        if quota > 0:
            return math.ceil(quota / period)
    return math.inf


def was_forked() -> bool:
    """Whether this process is a copy made by a fork, perhaps before fastopt was imported."""
    if not os.path.exists("/proc/self/stat"):
        return False
    # proc(5): the flags are the seventh field after the name. 0x40 is PF_FORKNOEXEC.
    fields = b" ".join(_words("/proc/self/stat")).rpartition(b")")[2].split()
    return bool(int(fields[6]) & 0x40)


def _words(path: str) -> list[bytes]:
    with open(path, "rb") as file:
        return file.read().split()
