"""Saves the variables after each call, for the Python that follows this one."""

import contextlib
import io
import json
import os
import signal
import sys
import time
import warnings

import repl_parts
from repl_state import Session

FORMAT = 1
SAVE_SECONDS = 15
UNSAVABLE = "saving it failed or took too long"
RESTARTED = "Python was restarted, with its saved variables. Settings inside modules, such as a random seed, are gone."


def succeeds_in_fork(work, seconds: int) -> bool:
    """Pickling and unpickling run the values' own code, which must not change, crash or stall this process."""
    # A pipe, since code that ignores SIGCHLD leaves no exit code to wait for.
    answer, done = os.pipe()
    with warnings.catch_warnings(), open(answer, "rb") as pipe:
        warnings.simplefilter("ignore")
        if (child := os.fork()) == 0:
            try:
                for descriptor in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
                signal.signal(signal.SIGALRM, signal.SIG_DFL)
                signal.alarm(seconds)
                work()
                os.write(done, b"!")
            finally:
                os._exit(0)
        os.close(done)
        with contextlib.suppress(ChildProcessError):
            os.waitpid(child, 0)
        return bool(pipe.read(1))


class LiveSession(Session):
    def __init__(self, namespace: dict, folder: str, work: str, max_bytes: int) -> None:
        super().__init__(namespace, FORMAT, max_bytes)
        self.folder, self.work, self.own_path = folder, work, list(sys.path)
        repl_parts.folder = f"{folder}/parts"
        # The id of each value that could not be saved, and why.
        self.unsaved: dict[str, tuple[int, str]] = {}
        self.parts: dict[str, bytes] = {}
        # Held until the fork ends, since a copy's `__del__` could remove its original's file.
        self.copies: list = []

    def resume(self) -> dict:
        if not os.path.exists(f"{self.folder}/header.json"):
            return {"note": None}
        header = {}
        try:
            header = json.loads(self.stored("header.json"))
            if header["format"] > FORMAT:
                return {
                    "stopped": f"The saved variables have format {header['format']}, from a newer a2a-cdk. Set reset to start afresh."
                }
            added = [os.path.join(self.work, folder) for folder in header["path"]]
            surroundings = {**header, "path": added + self.own_path, "cwd": os.path.join(self.work, header["cwd"])}
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                problem = self.load(surroundings, io.BytesIO(self.stored("variables.pickle")))
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"[:300]
            names = ", ".join([*header.get("saved", []), *header.get("unsaved", {})])
            return {
                "note": f"Python was restarted, and its variables could not be restored ({cause})."
                + f" Lost: {names}" * bool(names)
            }
        lost = ", ".join(f"{name} ({why})" for name, why in header["unsaved"].items())
        return {
            "note": " ".join(
                filter(
                    None, [RESTARTED, lost and f"These variables could not be saved, and are lost: {lost}.", problem]
                )
            )
        }

    def save_after_call(self, mentioned: set[str]) -> None:
        variables = self.variables()
        # Trying one again costs up to three dumps, so it waits until a call names it.
        self.unsaved = {
            name: known
            for name, known in self.unsaved.items()
            if name not in mentioned and name in variables and id(variables[name]) == known[0]
        }
        left_out = {name: why for name, (_, why) in self.unsaved.items()}
        if not succeeds_in_fork(lambda: self.store(variables, left_out), SAVE_SECONDS):
            give_up_at = time.monotonic() + SAVE_SECONDS
            for name in variables.keys() - left_out.keys():
                if time.monotonic() > give_up_at or not succeeds_in_fork(
                    lambda: self.dump_what_fits({name: variables[name]}), 3
                ):
                    left_out[name] = UNSAVABLE
            if not succeeds_in_fork(lambda: self.store(variables, left_out), SAVE_SECONDS):
                self.store(variables, dict.fromkeys(variables, UNSAVABLE))
        unsaved = json.loads(self.stored("header.json"))["unsaved"]
        self.unsaved = {name: (id(variables[name]), why) for name, why in unsaved.items()}

    def store(self, variables: dict, left_out: dict[str, str]) -> None:
        # Warnings note themselves there.
        wanted = {
            name: value for name, value in variables.items() if name not in left_out and name != "__warningregistry__"
        }
        pickled, unsaved = self.dump_what_fits(wanted)
        header = {
            **self.header(),
            "path": [self.relative(folder) for folder in map(str, sys.path) if folder not in self.own_path],
            "cwd": self.relative(os.getcwd()),
            "saved": [name for name in wanted if name not in unsaved and not name.startswith("__")],
            "unsaved": {**left_out, **unsaved},
        }
        os.makedirs(f"{self.folder}/parts", exist_ok=True)
        present = set(os.listdir(f"{self.folder}/parts"))
        for name in present - self.parts.keys():
            os.unlink(f"{self.folder}/parts/{name}")
        files = {f"parts/{name}": part for name, part in self.parts.items() if name not in present}
        for name, content in {**files, "variables.pickle": pickled, "header.json": json.dumps(header).encode()}.items():
            with open(f"{self.folder}/{name}", "wb") as file:
                file.write(content)

    def dump(self, value: object) -> bytes:
        pickled, self.parts = repl_parts.dump(value, self.max_bytes)
        # Some values are written without complaint and then cannot be read, which would cost all the others.
        if pickled != self.stored("variables.pickle"):
            self.copies.append(repl_parts.load_copy(pickled, self.parts))
        return pickled

    def size_of(self, value: object) -> int:
        held = len(self.copies)
        size = len(self.dump(value)) + sum(map(len, self.parts.values()))
        if size > 1 << 20:  # Copies of all the large ones would fill the memory.
            del self.copies[held:]
        return size

    def stored(self, name: str) -> bytes:
        with contextlib.suppress(FileNotFoundError), open(f"{self.folder}/{name}", "rb") as file:
            return file.read()
        return b""

    def relative(self, path: str) -> str:
        """On macOS each sandbox has its files in another place."""
        return os.path.relpath(path, self.work) if f"{path}/".startswith(f"{self.work}/") else path
