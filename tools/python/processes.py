"""For whatever starts a process, or watches one's memory."""

import os
from pathlib import Path


def plain_environment() -> dict[str, str]:
    """This process's, without the developer's Ebb settings."""
    return {key: value for key, value in os.environ.items() if not key.startswith("EBB_")}


def status_mib(field: str, pid: int | str = "self") -> float:
    """By the kernel's count. VmRSS is what is resident, and VmHWM the most that ever was."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition(f"\n{field}:")[2].split()[0]) / 1024
