"""Runs one python_repl call: restore the namespace, run the code, save the namespace."""

import _socket
import io
import json
import os
import sys
import types

import repl_files
import repl_state
from repl_execute import execute

KIT = repl_files.KIT
NO_PACKAGES = (
    "[Nothing can be installed here: use the standard library, such as csv, statistics and json. "
    "An .xlsx, .docx or .pptx file opens with zipfile and xml.etree. A chart can be written as SVG text.]"
)


class ClippedOutput(io.RawIOBase):
    """Passes the start of the output on at once, so that it survives a timeout, and keeps the end."""

    def __init__(self, limit: int) -> None:
        self.head_room = self.tail_size = limit // 2
        self.tail = bytearray()
        self.left_out = 0
        self.line_open = False

    def writable(self) -> bool:
        return True

    def write(self, data: bytes) -> int:
        head, rest = data[: self.head_room], data[self.head_room :]
        self.head_room -= len(head)
        self.emit(head)
        self.tail += rest
        excess = max(0, len(self.tail) - self.tail_size)
        self.left_out += excess
        del self.tail[:excess]
        return len(data)

    def emit(self, data: bytes) -> None:
        if data:
            os.write(1, data)
            self.line_open = data[-1:] != b"\n"

    def note(self, text: str) -> None:
        self.emit(b"\n" * self.line_open + (f"[{text}]\n".encode(errors="replace") if text else b""))

    def finish(self) -> None:
        if self.left_out:
            self.note(f"{self.left_out} bytes of output were left out")
        self.emit(bytes(self.tail))
        self.note("")


class NoSocket(_socket.socket):
    """Only explains. The real one cannot connect either, but it ends the interpreter without a word."""

    __slots__ = ()

    def __init__(self, *args, **kwargs) -> None:
        raise OSError("The sandbox has no network, so no sockets and no asyncio event loop.")


def run(call: dict, output: ClippedOutput) -> dict:
    # Dataclasses and pickle look a class's module up by name.
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    session = repl_state.Session(vars(main), call["format"], call["maxStateBytes"])
    try:
        lost = session.restore(f"{KIT}/state")
    except Exception as error:
        cause = f"{type(error).__name__}: {error}"[:500]
        return {"stopped": f"The saved variables could not be restored ({cause}). Set reset to start afresh."}
    if lost:
        output.note(lost[:1000])

    exit_code = execute(call["source"], f"<call {session.calls}>", vars(main), lambda: NO_PACKAGES)
    for problem in repl_files.close_all():
        exit_code = 1
        print(problem, file=sys.stderr)
    unsaved = session.save(f"{KIT}/state")
    output.finish()
    if unsaved:
        output.note(f"Not kept for the next call: {', '.join(unsaved)}"[:2000])
    return {"exitCode": exit_code}


def main() -> None:
    with open(f"{KIT}/call.json", encoding="utf-8") as file:
        call = json.load(file)
    host_main = sys.modules["__main__"]
    repl_files.install(vars(host_main), call["maxFileBytes"])
    _socket.socket = NoSocket
    sys.path[0] = repl_files.WORK
    output = ClippedOutput(call["maxOutputBytes"])
    sys.stdout = sys.stderr = io.TextIOWrapper(output, "utf-8", "backslashreplace", write_through=True)

    ended = {**run(call, output), "cwd": os.getcwd()}
    with open(f"{KIT}/ended.json", "w", encoding="utf-8") as file:
        json.dump(ended, file)
