"""Mends Python's view of the sandbox's files.

just-bash mounts them at /host and moves each in one piece of at most 8 MiB. Left alone, a larger file reads as
missing, and opening it to append empties it.
"""

import builtins
import errno
import glob
import importlib
import io
import os
import pathlib
import shutil
import weakref

HOST = "/host"
KIT = f"{HOST}/.repl"
WORK = "/work"
PIECE_BYTES = 8 * 1024 * 1024

native_open = None
native_rename = os.rename
max_file_bytes = 0
open_files = weakref.WeakSet()
whole_files = weakref.WeakSet()
temporary_files = weakref.WeakSet()


def real_path(path) -> str:
    # `getcwd` gives /work, which is itself a link.
    return os.path.realpath(os.path.abspath(os.fsdecode(path)))


def put(path: str, content: bytes) -> None:
    with native_open(path, "wb", buffering=0) as file:
        file.write(content)


def select_whole(path: str) -> None:
    put(f"{KIT}/pieces/of", path.removeprefix(HOST).encode())


def load(path: str) -> bytes:
    select_whole(path)
    pieces = []
    for index in range(-(-os.path.getsize(path) // PIECE_BYTES)):
        with native_open(f"{KIT}/pieces/{index}", "rb", buffering=0) as file:
            pieces.append(file.read(PIECE_BYTES))
    return b"".join(pieces)


def remove_if_large(path: str) -> None:
    """Truncating a file reads it first."""
    if os.path.isfile(path) and os.path.getsize(path) > PIECE_BYTES:
        os.remove(path)


def store(path: str, content: memoryview) -> None:
    remove_if_large(path)
    put(path, content[:PIECE_BYTES])
    extend(path, content[PIECE_BYTES:])


def extend(path: str, content: memoryview) -> None:
    for offset in range(0, len(content), PIECE_BYTES):
        select_whole(path)
        put(f"{KIT}/pieces/more", content[offset : offset + PIECE_BYTES])


class WholeFile(io.BytesIO):
    """A file held in memory, and stored when it is closed or opened again. Storing at each flush would be slow."""

    changed = False
    # When appending, the length that is stored already. Others may have appended since.
    stored = None

    def __init__(self, name: str, path: str, mode: str) -> None:
        super().__init__(load(path) if "r" in mode or "a" in mode else b"")
        self.name, self.path, self.mode = name, path, mode
        if "a" in mode:
            self.stored = self.seek(0, io.SEEK_END)
        whole_files.add(self)

    def writable(self) -> bool:
        return "r" not in self.mode or "+" in self.mode

    def write(self, data: bytes) -> int:
        if not self.writable():
            raise io.UnsupportedOperation("not writable")
        if "a" in self.mode:
            self.seek(0, io.SEEK_END)
        if self.tell() + memoryview(data).nbytes > max_file_bytes:
            raise OSError(errno.EFBIG, f"A file holds at most {max_file_bytes >> 20} MiB", self.name)
        self.changed = True
        return super().write(data)

    def writelines(self, lines) -> None:
        for line in lines:
            self.write(line)

    def truncate(self, size: int | None = None) -> int:
        self.changed, self.stored = self.writable(), None
        return super().truncate(size)

    def sync(self) -> None:
        if self.closed or not self.changed:
            return
        self.changed = False
        content = memoryview(self.getvalue())
        if self.stored is None:
            store(self.path, content)
        else:
            extend(self.path, content[self.stored :])
            self.stored = len(content)
        if self.path.endswith(".py"):
            importlib.invalidate_caches()  # Folders here keep their time, by which import notices new files.

    def close(self) -> None:
        try:
            self.sync()
        finally:
            super().close()

    def __reduce_ex__(self, protocol: int):
        raise TypeError("cannot pickle a file")


def store_flushed(path: str) -> None:
    """Lets a second handle on a file see what the first has flushed."""
    for file in list(whole_files):
        if file.path == path:
            file.sync()
    for file in list(temporary_files):
        if not file.closed and file.writable() and f"{HOST}{file.name}" == path:
            put(path, os.pread(file.fileno(), PIECE_BYTES, 0))


def open_any_size(file, mode="r", buffering=-1, encoding=None, errors=None, newline=None, closefd=True, opener=None):
    ordinary = (file, mode, buffering, encoding, errors, newline, closefd, opener)
    if isinstance(file, int):
        return native_open(*ordinary)
    if opener:
        opened = native_open(*ordinary)
        temporary_files.add(opened)
        return opened
    path = real_path(file)
    if not path.startswith(f"{HOST}/"):
        return native_open(*ordinary)
    store_flushed(path)
    exists = os.path.isfile(path)
    if "r" in mode and not (exists and ("+" in mode or os.path.getsize(path) > PIECE_BYTES)):
        return native_open(*ordinary)
    if not exists or "w" in mode or "x" in mode:
        if "w" in mode:
            remove_if_large(path)
        native_open(file, mode).close()  # Creates it, or raises the usual error.

    opened = WholeFile(os.fspath(file), path, mode)
    if "b" not in mode:
        opened = io.TextIOWrapper(opened, encoding, errors, newline)
        opened.mode = mode
    open_files.add(opened)
    return opened


def rename_any_size(source, target, **folders) -> None:
    """The mount renames only a file that fits in one piece."""
    if real_path(source) == real_path(target):
        os.stat(source)
    elif os.path.isdir(source):
        if os.path.isdir(target):
            os.rmdir(target)
        shutil.copytree(source, target)
        shutil.rmtree(source)
    else:
        shutil.copy(source, target)
        os.remove(source)


def close_all() -> list[str]:
    """Stores the files that the code left open, and returns what went wrong."""
    problems = []
    for file in list(open_files):
        try:
            file.close()
        except (OSError, ValueError) as error:
            problems.append(f"A file that was left open could not be stored: {error}")
    return problems


def install(host_globals: dict, file_limit: int) -> None:
    global native_open, max_file_bytes
    # just-bash wraps some functions to prefix paths with /host. Links do that for every function, and keep the
    # signatures whole.
    for module in (builtins, io, os, os.path, glob, shutil):
        for name, value in list(vars(module).items()):
            wrapper = getattr(value, "__name__", "")
            if wrapper.startswith("_redir_") and name != "getcwd":
                setattr(module, name, host_globals[wrapper.replace("_redir_", "_orig_", 1)])
    for name, value in list(vars(pathlib.Path).items()):
        if name.startswith("_orig_"):
            setattr(pathlib.Path, name.removeprefix("_orig_"), value)
    native_rename("/tmp", "/boot")
    for folder in (WORK, "/tmp"):
        os.symlink(HOST + folder, folder)

    native_open, max_file_bytes = builtins.open, file_limit
    builtins.open = io.open = open_any_size
    os.rename = os.replace = rename_any_size
    shutil._rmtree_impl = shutil._rmtree_unsafe  # The mount has no calls on a folder's descriptor.
