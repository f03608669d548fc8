"""Watches one call: gathers its output, and stops it at a limit."""

import os
import select
import subprocess
import threading
import time

import processes
from place import Place

LOOK_SECONDS = 0.05


class Stopped(Exception):
    """Its message tells the model why."""


class Output:
    """Keeps both ends, since errors and totals come last."""

    def __init__(self, kept_bytes: int) -> None:
        self.half = kept_bytes // 2
        self.head = self.tail = b""
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = self.half - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-self.half :]

    def note(self, text: str) -> None:
        is_line_open = (self.tail or self.head)[-1:] not in (b"", b"\n")
        self.add(b"\n" * is_line_open + f"[{text[:2000]}]\n".encode(errors="replace"))

    def text(self) -> str:
        left_out = self.size - len(self.head) - len(self.tail)
        gap = f"\n[{left_out} bytes of output were left out]\n".encode() if left_out else b""
        return (self.head + gap + self.tail).decode(errors="replace")


class Watch:
    def __init__(self, place: Place, limits: dict, empty_disk_bytes: int, canceled: threading.Event) -> None:
        self.place, self.limits, self.canceled = place, limits, canceled
        self.most_disk_bytes = empty_disk_bytes + limits["diskBytes"]
        self.output = Output(limits["keptOutputBytes"])
        self.next_look = time.monotonic() + LOOK_SECONDS
        self.deadline, self.when_late = 0.0, ""

    def allow(self, seconds: float, when_late: str | None = None) -> None:
        self.deadline = time.monotonic() + seconds
        self.when_late = when_late or f"It ran past the time limit of {seconds} s."

    def wait(self, process: subprocess.Popen, pipe: int, control: int | None = None) -> None:
        """Gathers the pipe's output until the process ends, or there is something to read on `control`."""
        watched = [pipe] if control is None else [pipe, control]
        while process.poll() is None:
            # A process closes its output just before it ends.
            ready = select.select(watched, [], [], LOOK_SECONDS if watched else 0.001)[0]
            if control in ready:
                break
            if ready and not self.gather(pipe):
                watched.remove(pipe)
            self.check()
        self.drain(pipe)

    def drain(self, pipe: int, patience_seconds: float = 0) -> None:
        """Gathers what is there, and what comes within the patience. A writer may never stop."""
        give_up_at = time.monotonic() + patience_seconds
        while select.select([pipe], [], [], max(0, give_up_at - time.monotonic()))[0] and self.gather(pipe):
            if time.monotonic() > give_up_at:
                return

    def gather(self, pipe: int) -> bool:
        data = os.read(pipe, 1 << 20)
        self.output.add(data)
        return bool(data)

    def check(self) -> None:
        if self.canceled.is_set():
            raise Stopped("The call was canceled.")
        if time.monotonic() > self.deadline:
            raise Stopped(self.when_late)
        if self.output.size > self.limits["outputBytes"]:
            raise Stopped(
                f"It printed more than {self.limits['outputBytes'] >> 20} MiB. Write to a file, or print less."
            )
        if time.monotonic() > self.next_look:
            self.check_usage()
            self.next_look = time.monotonic() + LOOK_SECONDS

    def check_usage(self) -> None:
        living, most_bytes = processes.living(), self.limits["memoryBytes"]
        if sum(process.threads for process in living) > self.limits["processes"]:
            raise Stopped(f"It ran more than {self.limits['processes']} processes and threads at once.")
        if sum(process.resident_bytes for process in living) > most_bytes:
            if sum(map(processes.exact_bytes, living)) > most_bytes:
                raise Stopped(
                    f"It ran out of memory: the limit is {most_bytes >> 20} MiB. Work on less data at a time."
                )
        if problem := self.full_disk():
            raise Stopped(problem)

    def full_disk(self) -> str | None:
        # On macOS the disk is the whole machine's.
        if processes.IS_LINUX and self.place.disk_bytes() > self.most_disk_bytes:
            return f"It filled the disk: /work and /tmp together hold at most {self.limits['diskBytes'] >> 20} MiB."
        return None


def ended_early(what: str, code: int) -> Stopped:
    if code >= 0:
        return Stopped(f"{what} ended early, with exit code {code}.")
    return Stopped(f"{what} was ended by signal {-code}." + " It may have run out of memory." * (code == -9))
