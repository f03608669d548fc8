"""Starts, counts and ends the processes of the code, which are this program's descendants."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import time
from typing import NamedTuple

from place import Place

IS_LINUX = sys.platform == "linux"
PAGE_BYTES = resource.getpagesize()
PR_SET_DUMPABLE, PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 4, 36, 38
# Far above the limit that the watch enforces. It holds a burst of forks until the next look.
BACKSTOP_PROCESSES = 4096

started: list[subprocess.Popen] = []


class Process(NamedTuple):
    id: int
    parent: int
    group: int
    threads: int
    resident_bytes: int


def become_supervisor(user: int | None) -> None:
    """Afterwards this program may touch only the files that the code may, and the code cannot signal or read it."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if not IS_LINUX:
        return
    import ctypes

    most = resource.getrlimit(resource.RLIMIT_NPROC)[1]
    if most == resource.RLIM_INFINITY or most > BACKSTOP_PROCESSES:
        resource.setrlimit(resource.RLIMIT_NPROC, (BACKSTOP_PROCESSES, BACKSTOP_PROCESSES))
    if user is not None:
        os.setgroups([])
        os.setresgid(user, user, user)
        # Files go by the effective id, and signals by the target's other two.
        os.setresuid(0, user, 0)
    for option, value in ((PR_SET_DUMPABLE, 0), (PR_SET_CHILD_SUBREAPER, 1), (PR_SET_NO_NEW_PRIVS, 1)):
        ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def start(command: list[str], place: Place, source, output: int | None, descriptors: tuple = ()) -> subprocess.Popen:
    process = subprocess.Popen(
        command,
        stdin=source,
        stdout=output,
        stderr=output,
        pass_fds=descriptors,
        cwd=place.work,
        env=place.environment,
        user=os.geteuid(),
        start_new_session=True,
    )
    started.append(process)
    # So that the watch gets its turn, and outlives the code when the machine runs out of memory.
    with contextlib.suppress(OSError):
        os.setpriority(os.PRIO_PROCESS, process.pid, 10)
        with open(f"/proc/{process.pid}/oom_score_adj", "w") as file:
            file.write("1000")
    return process


def living() -> list[Process]:
    """It also collects the orphans that have ended. Without /proc it knows only the processes that it started."""
    started[:] = [process for process in started if process.poll() is None]
    if not IS_LINUX:
        return [Process(process.pid, os.getpid(), process.pid, 1, 0) for process in started]
    children: dict[int, list[Process]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
            parent, threads = int(fields[1]), int(fields[17])
            is_orphan = parent == os.getpid() and all(process.pid != pid for process in started)
            if not (fields[0] == b"Z" and is_orphan and os.waitpid(pid, os.WNOHANG)[0]):
                process = Process(pid, parent, int(fields[2]), threads, int(fields[21]) * PAGE_BYTES)
                children.setdefault(parent, []).append(process)
    found = children.pop(os.getpid(), [])
    for process in found:
        found += children.pop(process.id, [])
    return found


def exact_bytes(process: Process) -> int:
    """Slower than the resident size, but counts a page that forks share once."""
    try:
        with open(f"/proc/{process.id}/smaps_rollup") as file:
            return sum(int(line.split()[1]) << 10 for line in file if line.startswith("Pss:"))
    except (FileNotFoundError, ProcessLookupError):
        return 0
    except OSError:
        return process.resident_bytes


def mapped_files() -> set[str]:
    """Those that can be written through memory, which changes none of their times."""
    paths = set()
    for process in living():
        with contextlib.suppress(OSError), open(f"/proc/{process.id}/maps", "rb") as file:
            lines = (line for line in file.read().splitlines() if b" rw-s " in line)
            paths.update(os.fsdecode(line.split(maxsplit=5)[-1]) for line in lines)
    return paths


def removed_open_files() -> set[str]:
    paths = set()
    for process in living():
        with contextlib.suppress(OSError):
            paths.update(os.readlink(entry) for entry in list(os.scandir(f"/proc/{process.id}/fd")))
    return {path.removesuffix(" (deleted)") for path in paths if path.endswith(" (deleted)")}


def signal_group(group: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def end_all(spared_group: int | None = None) -> int:
    """Returns how many there were. A whole group ends at once, so a fork cannot outrun it."""

    def remaining() -> list[Process]:
        found = living()
        spared = {process.id for process in found if process.group == spared_group}
        # One that is spared is paused, and cannot collect its children that have ended.
        return [each for each in found if each.id not in spared and (each.resident_bytes or each.parent not in spared)]

    first = doomed = remaining()
    give_up_at = time.monotonic() + 10
    while doomed:
        if time.monotonic() > give_up_at:
            raise RuntimeError("Some processes would not end.")
        for group in {process.group for process in doomed}:
            signal_group(group, signal.SIGKILL)
        time.sleep(0.002)
        doomed = remaining()
    return sum(1 for process in first if process.resident_bytes)
