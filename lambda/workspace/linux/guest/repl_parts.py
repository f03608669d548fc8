"""Pickles a large table or array as a file of its own, named by its hash, which travels only when it has changed.

Saved states name `load_part`, so this module's name, and its name and parameters, are part of the format.
"""

import hashlib
import io
import os
import pickle
import sys
import types

from repl_pickler import CodePickler

PART_BYTES = 64 << 10

# Where `load_part` reads, unless a save is being checked.
folder: str | None = None
being_checked: dict[str, bytes] | None = None
# By id, for the fork that saves: it may dump a value several times, and then ends.
dumped: dict[int, tuple[object, str, bytes]] = {}


def load_part(name: str) -> object:
    if being_checked is not None:
        return pickle.loads(being_checked[name]) if name in being_checked else None
    with open(f"{folder}/{name}", "rb") as file:
        return pickle.load(file)


def dump(value: object, max_bytes: int) -> tuple[bytes, dict[str, bytes]]:
    """Returns the pickle and its parts. Raises MemoryError if together they pass the limit."""
    buffer = Bounded(max_bytes)
    pickler = VariablesPickler(buffer)
    pickler.dump(value)
    return buffer.getvalue(), pickler.parts


def load_copy(pickled: bytes, parts: dict[str, bytes]) -> object:
    """Checks a dump. A table that is stored has passed before, but an array may be needed to rebuild its holder."""
    global being_checked
    being_checked = {
        name: part
        for name, part in parts.items()
        if name.startswith("ndarray") or not os.path.exists(f"{folder}/{name}")
    }
    return pickle.loads(pickled)


class Bounded(io.BytesIO):
    """Ends a dump at the limit, so that its cost does not grow with the variable."""

    def __init__(self, room: int) -> None:
        self.room = room

    def take(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            raise MemoryError

    def write(self, data) -> int:
        self.take(memoryview(data).nbytes)
        return super().write(data.raw() if isinstance(data, pickle.PickleBuffer) else data)


class VariablesPickler(CodePickler):
    def __init__(self, buffer: Bounded) -> None:
        super().__init__(buffer)
        self.buffer, self.max_bytes, self.parts = buffer, buffer.room, {}
        self.artist = getattr(sys.modules.get("matplotlib.artist"), "Artist", ())

    def reducer_override(self, value: object):
        if issubclass(type(value), self.artist):
            raise TypeError("Each figure would slow every later call, and its file is kept.")
        size = bulk_bytes(value)
        if size > self.buffer.room:
            raise MemoryError
        part = size >= PART_BYTES and self.part_of(value)
        if not part:
            return super().reducer_override(value)
        name, content = part
        self.buffer.take(len(content))
        self.parts[name] = content
        return load_part, (name,)

    def part_of(self, value: object) -> tuple[str, bytes] | None:
        if id(value) in dumped:
            return dumped[id(value)][1:]
        buffer = Bounded(self.buffer.room)
        try:
            PartPickler(buffer).dump(value)
        except HoldsOwnCode:
            return None
        content = buffer.getvalue()
        part = f"{type(value).__name__}-{hashlib.sha256(content).hexdigest()[:32]}", content
        if len(content) + sum(len(known[2]) for known in dumped.values()) <= self.max_bytes:
            dumped[id(value)] = value, *part
        return part


class HoldsOwnCode(Exception):
    """A part would come back with a second copy of the session's class or function."""


class PartPickler(CodePickler):
    def reducer_override(self, value: object):
        if isinstance(value, (type, types.FunctionType)) and value.__module__ == "__main__":
            raise HoldsOwnCode
        return super().reducer_override(value)


def bulk_bytes(value: object) -> int:
    """The least that a table or array takes, and 0 for anything else."""
    kind = type(value)
    if kind.__name__ not in ("DataFrame", "Series", "ndarray") or not kind.__module__.startswith(("pandas", "numpy")):
        return 0
    if kind.__name__ != "DataFrame":
        return value.nbytes
    # Measuring takes longer than saving a small one.
    return int(value.memory_usage().sum()) if value.size * 8 >= PART_BYTES else 0
