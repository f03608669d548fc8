"""Where code runs: its folders and its environment."""

import os
import shlex
import subprocess
import sys


class Place:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self.work, self.state, self.tmp = (os.path.join(self.root, name) for name in ("work", "state", "tmp"))
        self.programs = f"{self.tmp}/.bin"
        self.environment = {
            "LANG": "C.UTF-8",
            "MPLCONFIGDIR": f"{self.tmp}/.matplotlib",
            "PYTHONUSERBASE": f"{self.tmp}/.local",
            **os.environ,
            "PATH": f"{self.programs}:{os.environ.get('PATH', os.defpath)}",
            "HOME": self.work,
            "USER": "sandbox",
            "TMPDIR": self.tmp,
            # These would fill the workspace, which is the home folder.
            "XDG_CACHE_HOME": f"{self.tmp}/.cache",
            "XDG_CONFIG_HOME": f"{self.tmp}/.config",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUNBUFFERED": "1",
            "PYTHONIOENCODING": "utf-8:backslashreplace",
            "MPLBACKEND": "Agg",
            # Each starts a thread for every core, and threads count as processes.
            **dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], str(min(4, os.cpu_count() or 1))),
        }

    def furnish(self) -> None:
        """Gives the shell our interpreter. A link would leave a virtual environment behind."""
        if os.path.exists(f"{self.programs}/python3"):
            return
        remove([self.programs])
        os.mkdir(self.programs)
        for name in ("python", "python3"):
            with open(f"{self.programs}/{name}", "w", opener=lambda path, flags: os.open(path, flags, 0o755)) as file:
                file.write(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n')

    def empty_scratch(self) -> None:
        for folder in self.scratch():
            remove([entry.path for entry in os.scandir(folder)])

    def scratch(self) -> list[str]:
        return list(filter(os.path.isdir, [self.tmp, os.path.join(self.root, "dev/shm")]))

    def disk_bytes(self) -> int:
        """Of whole file systems, so that a removed file that is still open counts, and so does an empty one."""
        by_device = {os.stat(folder).st_dev: os.statvfs(folder) for folder in (self.work, self.state, *self.scratch())}
        return sum((v.f_blocks - v.f_bfree) * v.f_frsize + (v.f_files - v.f_ffree) * 1024 for v in by_device.values())

    def as_named(self, path: str) -> str:
        """As the model knows it. It differs only on macOS, which cannot put a folder at /work."""
        return "/work" + path[len(self.work) :] if f"{path}/".startswith(f"{self.work}/") else path


def remove(paths: list[str]) -> None:
    """Whatever they are, however deep, and with any permissions. It follows no link."""
    for path in filter(os.path.lexists, paths):
        if os.path.islink(path) or not os.path.isdir(path):
            os.unlink(path)
        else:
            for command in (["chmod", "-R", "u+rwx"], ["rm", "-rf"]):
                subprocess.run([*command, path], stdin=subprocess.DEVNULL, capture_output=True, user=os.geteuid())
