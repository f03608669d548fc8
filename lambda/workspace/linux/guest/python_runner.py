"""Keeps the Python process that holds a context's variables. Between calls it is paused, with its children."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys

import processes
from place import Place, remove
from watch import Stopped, Watch, ended_early

KERNEL = os.path.join(os.path.dirname(__file__), "repl_kernel.py")
# For restoring the variables, and again for saving them. Neither counts as the code's time.
HOUSEKEEPING_SECONDS = 60


class PythonRunner:
    def __init__(self, place: Place) -> None:
        self.place = place
        self.state = f"{place.state}/python"
        self.kernel: subprocess.Popen | None = None

    @property
    def group(self) -> int | None:
        return self.kernel and self.kernel.pid

    def run(self, program: dict, serial: int, watch: Watch) -> tuple[int, str]:
        if program["reset"]:
            self.end()
            remove([self.state])
        watch.allow(HOUSEKEEPING_SECONDS, "Restoring the variables took too long. Set reset to start afresh.")
        restore, restored = {"step": "restore", "maxBytes": watch.limits["pythonStateBytes"]}, None
        if self.kernel:
            processes.signal_group(self.group, signal.SIGCONT)
            # A shell call may have ended it.
            with contextlib.suppress(Stopped):
                restored = self.ask(restore, watch)
        if not restored:
            self.end()
            self.start()
            restored = self.ask(restore, watch)
        if "stopped" in restored:
            raise Stopped(restored["stopped"])
        if restored["note"]:
            watch.output.note(restored["note"])
        watch.allow(program["timeoutSeconds"])
        ended = self.ask({"step": "execute", "source": program["source"], "name": f"<call {serial}>"}, watch)
        watch.allow(HOUSEKEEPING_SECONDS, "Saving the variables took too long.")
        self.ask({"step": "save"}, watch)
        processes.signal_group(self.group, signal.SIGSTOP)
        return int(ended["exitCode"]), str(ended["cwd"])

    def start(self) -> None:
        self.control, theirs = socket.socketpair()
        self.pipe, output = os.pipe()
        command = [sys.executable, KERNEL, str(theirs.fileno()), self.state]
        with theirs, open(output, "wb"):
            self.kernel = processes.start(command, self.place, subprocess.DEVNULL, output, (theirs.fileno(),))

    def end(self) -> None:
        if self.kernel:
            processes.signal_group(self.group, signal.SIGKILL)
            self.kernel.wait()
            self.control.close()
            os.close(self.pipe)
            self.kernel = None

    def ask(self, request: dict, watch: Watch) -> dict:
        line = b""
        with contextlib.suppress(OSError, ValueError):
            self.control.settimeout(10)
            self.control.sendall(json.dumps(request).encode() + b"\n")
            while not line.endswith(b"\n") and len(line) < 1 << 20:
                watch.wait(self.kernel, self.pipe, self.control.fileno())
                self.control.setblocking(False)
                if not (data := self.control.recv(1 << 16)):
                    break
                line += data
            return json.loads(line)
        with contextlib.suppress(subprocess.TimeoutExpired):
            problem = ended_early("Python", self.kernel.wait(1))
            raise Stopped(f"{problem} Set reset to start afresh.") if request["step"] == "restore" else problem
        raise Stopped("The code closed or used the file by which Python is controlled.")
