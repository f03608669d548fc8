"""The Python process that runs a context's code. It takes one step for each line on its control socket."""

import builtins
import contextlib
import importlib
import io
import json
import os
import re
import socket
import sys
import types

sys.path.insert(1, os.path.join(sys.path[0], "../../sandboxes/python"))

from repl_execute import execute
from repl_saving import LiveSession

# The code's own modules may have the names of ours.
sys.path[:2] = [os.getcwd()]


def about_packages() -> str:
    import importlib.metadata

    names = sorted({package.metadata["Name"] or "" for package in importlib.metadata.distributions()}, key=str.lower)
    return f"[Besides the standard library, this sandbox has: {', '.join(names)[:1500] or 'nothing'}.]"


def renew_streams() -> None:
    """An earlier call may have replaced or closed them."""
    sys.stdin = open(os.devnull)
    sys.stdout, sys.stderr = (
        io.TextIOWrapper(io.FileIO(descriptor, "w", closefd=False), "utf-8", "backslashreplace", write_through=True)
        for descriptor in (1, 2)
    )
    # Code may wrap their buffers, which would close with them.
    sys.__stdout__, sys.__stderr__ = sys.stdout, sys.stderr


def behave_as_a_notebook() -> None:
    builtins.display = print
    if sys.platform == "linux" and sys.version_info >= (3, 14):
        import multiprocessing

        # The new default cannot find the session's functions. `set_start_method` would refuse the code's own call.
        multiprocessing.context._default_context._default_context = multiprocessing.get_context("fork")


class Kernel:
    def __init__(self, state_folder: str) -> None:
        self.state_folder = state_folder
        self.work = self.last_cwd = os.getcwd()
        self.session: LiveSession | None = None
        self.mentioned: set[str] = set()
        # Dataclasses and pickle look a class's module up by name.
        self.own_main, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
        self.namespace = vars(sys.modules["__main__"])

    def restore(self, request: dict) -> dict:
        if self.session:
            return {"note": None}
        self.session = LiveSession(self.namespace, self.state_folder, self.work, request["maxBytes"])
        resumed, self.last_cwd = self.session.resume(), os.getcwd()
        return resumed

    def execute(self, request: dict) -> dict:
        self.mentioned = set(re.findall(r"\w+", request["source"]))
        importlib.invalidate_caches()
        renew_streams()
        self.return_to_cwd()
        exit_code = execute(request["source"], request["name"], self.namespace, about_packages)
        for value in [*self.namespace.values(), sys.stdout, sys.stderr]:
            if issubclass(type(value), io.IOBase):
                with contextlib.suppress(Exception):
                    value.flush()
        with contextlib.suppress(OSError):
            self.last_cwd = os.getcwd()
        self.return_to_cwd()
        return {"exitCode": exit_code, "cwd": self.last_cwd}

    def save(self, request: dict) -> dict:
        self.session.save_after_call(self.mentioned)
        return {}

    def return_to_cwd(self) -> None:
        """By its name, since a shell call or a rollback may have moved the folder, or made it anew."""
        try:
            os.chdir(self.last_cwd)
        except OSError:
            print(f"[The working directory {self.last_cwd} is gone. It is now {self.work}.]", file=sys.__stdout__)
            os.chdir(self.work)
            self.last_cwd = self.work


def main() -> None:
    control, kernel, own_id = socket.socket(fileno=int(sys.argv[1])), Kernel(sys.argv[2]), os.getpid()
    control.set_inheritable(False)
    sys.argv[:] = [""]
    behave_as_a_notebook()
    for line in control.makefile("rb"):
        request = json.loads(line)
        reply = getattr(kernel, request["step"])(request)
        if os.getpid() != own_id:  # The code forked, and its child ran to the end.
            os._exit(0)
        control.sendall(json.dumps(reply).encode() + b"\n")


main()
