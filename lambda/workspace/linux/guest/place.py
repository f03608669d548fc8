"""Where code runs: its folders and its environment."""

import os
import shlex
import subprocess
import sys


class Place:
    def __init__(self, root: str) -> None:
        self.root = os.path.realpath(root)
        self.work, self.state, self.tmp = (os.path.join(self.root, name) for name in ("work", "state", "tmp"))
        self.furniture = f"{self.tmp}/.sandbox"
        self.environment = {
            "LANG": "C.UTF-8",
            "MPLCONFIGDIR": f"{self.tmp}/.matplotlib",
            "PYTHONUSERBASE": f"{self.tmp}/.local",
            **dict.fromkeys(["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"], "sandbox"),
            "EMAIL": "sandbox@localhost",
            **os.environ,
            "PATH": f"{self.furniture}:{os.environ.get('PATH', os.defpath)}",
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
            # pandas leaves out the columns that would not fit.
            "COLUMNS": "240",
            # Each starts a thread for every core, and threads count as processes.
            **dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"], str(min(4, os.cpu_count() or 1))),
        }

    def furnish(self) -> None:
        """Gives the shell our interpreter, and bubblewrap the files that its /etc links to."""
        # A link to the interpreter would leave a virtual environment behind.
        python = f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'
        files = {
            "python": python,
            "python3": python,
            "passwd": f"sandbox:x:{os.geteuid()}:{os.getegid()}::/work:/bin/bash\n",
            "group": f"sandbox:x:{os.getegid()}:\n",
            "hosts": "127.0.0.1 localhost sandbox\n",
        }
        if all(os.path.exists(f"{self.furniture}/{name}") for name in files):
            return
        remove([self.furniture])
        os.mkdir(self.furniture)
        for name, text in files.items():
            with open(f"{self.furniture}/{name}", "w") as file:
                file.write(text)
                os.fchmod(file.fileno(), 0o755 if text == python else 0o644)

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
