"""The sandbox's copy of the workspace: brings it up to date before a call, and finds what the call changed.

Paths start with `work/` or `state/`. Code is paused or gone whenever this runs.
"""

import base64
import dataclasses
import hashlib
import os
import stat
import time

from place import remove
from watch import Stopped

TOPS = ("work", "state")
# A file's times come from a clock that ticks at least this often.
TICK_SECONDS = 0.011


@dataclasses.dataclass
class Known:
    signature: tuple
    content: tuple
    mode: int
    # The workspace's name for this content, once it has it.
    version: str | None = None


@dataclasses.dataclass
class Arriving:
    entry: dict
    earlier: Known | None
    received: int = 0


def signature_of(stats: os.stat_result) -> tuple:
    # A write through memory may move only the time of access.
    return stats.st_ino, stats.st_size, stats.st_mtime_ns, stats.st_ctime_ns, stats.st_atime_ns


def open_no_link(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW | os.O_NONBLOCK, 0o644)


class Mirror:
    def __init__(self, root: str) -> None:
        self.root = os.path.join(root, "")
        self.files: dict[str, Known] = {}
        self.folders: set[str] = set()
        self.arriving: dict[str, Arriving] = {}
        # The paths that an update gave other content, or removed.
        self.replaced: set[str] = set()
        # The paths that it gave a new file, whatever the content.
        self.received: set[str] = set()
        self.mapped: set[str] = set()
        self.noted_at = 0.0

    def adopt(self, entries: list[dict]) -> None:
        """Learns the versions that the workspace gave the last call's files, so that they are not sent back."""
        for entry in entries:
            if entry.get("isKept") and entry["path"] in self.files:
                self.files[entry["path"]].version = entry["version"]

    def update(self, entries: list[dict]) -> list[str]:
        """Makes the folders match the workspace's listing, and returns the files whose content must be sent."""
        wanted = {entry["path"]: entry for entry in entries if "version" in entry}
        self.folders = {entry["path"] for entry in entries} - wanted.keys()
        self.arriving = {path: file for path, file in self.arriving.items() if file.entry == wanted.get(path)}
        intact = set()
        for path, stats in self.walk():
            known = self.files.get(path)
            if known and known.mode != stats.st_mode and stat.S_ISREG(stats.st_mode):
                os.chmod(self.root + path, known.mode)
            if stat.S_ISDIR(stats.st_mode) and path in self.folders:
                intact.add(path)
            elif path not in wanted or not stat.S_ISREG(stats.st_mode):
                remove([self.root + path])
                self.replaced.add(path)
            elif known and known.version == wanted[path]["version"] and not self.has_changed(path, stats):
                intact.add(path)
        for path in sorted(self.folders - intact):
            os.makedirs(self.root + path, exist_ok=True)
        for path in wanted.keys() - intact - self.arriving.keys():
            self.arriving[path] = Arriving(wanted[path], self.files.get(path))
        self.files = {path: known for path, known in self.files.items() if path in intact and path in wanted}
        return sorted(self.arriving)

    def receive(self, piece: dict) -> None:
        """Two instances may send the same file, cut in different places."""
        path, offset = piece["path"], piece["offset"]
        file = self.arriving.get(path)
        if not file or file.entry["version"] != piece["version"] or offset > file.received:
            return
        if file.received == 0:
            remove([self.root + path])
        with open(self.root + path, "r+b" if file.received else "wb", opener=open_no_link) as target:
            target.seek(offset)
            file.received = max(file.received, offset + target.write(base64.b64decode(piece["base64"])))
        if file.received >= file.entry["size"]:
            os.chmod(self.root + path, 0o755 if file.entry["executable"] else 0o644)
            known = self.files[path] = self.note(path)
            known.version = file.entry["version"]
            if not file.earlier or file.earlier.content != known.content:
                self.replaced.add(path)
            self.received.add(path)
            del self.arriving[path]

    def let_clock_tick(self) -> None:
        """A change within the tick in which a file was noted would leave its times as they are."""
        time.sleep(min(TICK_SECONDS, max(0, self.noted_at + TICK_SECONDS - time.monotonic())))

    def changes(self, limits: dict, mapped: set[str]) -> tuple[dict, list[str]]:
        """Also returns the links, pipes and sockets, which it removes."""
        seen, written, dropped = set(), [], []
        # The call may have written to a map before closing it.
        mapped, self.mapped = mapped | self.mapped, mapped
        for path, stats in self.walk():
            if len(seen) + len(dropped) > limits["entries"]:
                raise Stopped(f"The workspace is full: it holds at most {limits['entries']} files and folders.")
            if len(os.fsencode(path)) > limits["pathBytes"]:
                raise Stopped(f"The path {ascii('/' + path[:200])}... is longer than {limits['pathBytes']} bytes.")
            if os.fsencode(path).decode(errors="replace") != path:
                raise Stopped(
                    f"The name {os.fsencode('/' + path)!r} is not UTF-8, so it cannot be kept. Rename it in the call that makes it."
                )
            if stat.S_ISDIR(stats.st_mode):
                if path not in self.folders:
                    written.append({"path": path})
            elif not stat.S_ISREG(stats.st_mode):
                os.unlink(self.root + path)
                dropped.append(path)
                continue
            elif self.has_changed(path, stats, self.root + path in mapped):
                written.append({"path": path, "size": stats.st_size, "executable": bool(stats.st_mode & stat.S_IXUSR)})
            seen.add(path)
        return {"written": written, "removed": sorted((self.files.keys() | self.folders) - seen)}, dropped

    def read(self, path: str, offset: int, length: int) -> str:
        with open(self.root + path, "rb", opener=open_no_link) as file:
            file.seek(offset)
            return base64.b64encode(file.read(length)).decode()

    def has_changed(self, path: str, stats: os.stat_result, is_mapped: bool = False) -> bool:
        """Reads only a file that code has touched."""
        earlier = self.files.get(path)
        if earlier and earlier.signature == signature_of(stats) and not is_mapped:
            return False
        known = self.files[path] = self.note(path)
        if not earlier or earlier.content != known.content:
            return True
        known.version = earlier.version
        return False

    def note(self, path: str) -> Known:
        location, digest = self.root + path, hashlib.sha256()
        stats = os.lstat(location)
        if not stats.st_mode & stat.S_IRUSR:
            os.chmod(location, stats.st_mode | stat.S_IRUSR)
        # A sparse file can be far larger than the disk, and no workspace takes it.
        if stats.st_size <= 1 << 28:
            with open(location, "rb", opener=open_no_link) as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        # Linux moves the time of access only while it is the older one.
        os.utime(location, ns=(0, stats.st_mtime_ns))
        self.noted_at = time.monotonic()
        stats = os.lstat(location)
        return Known(signature_of(stats), (digest.digest(), stats.st_size, stats.st_mode & stat.S_IXUSR), stats.st_mode)

    def walk(self):
        """It enters no link, and no folder that its caller has removed."""
        unvisited = list(TOPS)
        while unvisited:
            folder = unvisited.pop()
            if not os.path.isdir(self.root + folder):
                continue
            if not os.access(self.root + folder, os.R_OK | os.W_OK | os.X_OK, effective_ids=True):
                os.chmod(self.root + folder, 0o755)
            for name in os.listdir(self.root + folder):
                path = f"{folder}/{name}"
                stats = os.lstat(self.root + path)
                yield path, stats
                if stat.S_ISDIR(stats.st_mode):
                    unvisited.append(path)
