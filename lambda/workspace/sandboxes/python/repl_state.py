"""Carries the namespace from one call's process to the next."""

import contextlib
import importlib
import io
import os
import pickle
import sys
import types

from repl_pickler import CodePickler

# Each gives one value, which may be lost by itself.
LOADERS = {("importlib", "import_module"), ("repl_parts", "load_part")}


class Lost:
    """Stands for something from a module that no longer imports."""

    def __init__(self, *args, **kwargs) -> None:
        pass


class ForgivingUnpickler(pickle.Unpickler):
    """A module of the session's own that was since broken or removed must not cost all the other variables."""

    def __init__(self, file) -> None:
        super().__init__(file)
        self.causes = {}

    def attempt(self, find, *names: str) -> object:
        try:
            return find(*names)
        except Exception as error:
            self.causes[f"{type(error).__name__}: {error}"] = None
            return Lost

    def find_class(self, module: str, name: str) -> object:
        found = self.attempt(super().find_class, module, name)
        if (module, name) in LOADERS and found is not Lost:
            return lambda loaded: self.attempt(found, loaded)
        return found


class Session:
    def __init__(self, namespace: dict, format_version: int, max_bytes: int) -> None:
        self.namespace = namespace
        self.format_version = format_version
        self.max_bytes = max_bytes
        self.calls = 1

    def restore(self, path: str) -> str | None:
        """Restores what it can, and describes the rest."""
        if not os.path.exists(path):
            return None
        with open(path, "rb") as file:
            header = pickle.load(file)
            if header["format"] > self.format_version:
                raise ValueError(f"they have format {header['format']}, from a newer a2a-cdk")
            self.calls = header["calls"] + 1
            return self.load(header, file)

    def load(self, header: dict, file) -> str | None:
        if tuple(header["python"]) != sys.version_info[:2]:
            raise ValueError("another version of Python saved them")
        sys.path[:] = header["path"]
        with contextlib.suppress(OSError):
            os.chdir(header["cwd"])
        for name in header["submodules"]:
            with contextlib.suppress(Exception):
                importlib.import_module(name)
        unpickler = ForgivingUnpickler(file)
        variables = unpickler.load()
        lost = [name for name, value in variables.items() if value is Lost or type(value) is Lost]
        self.namespace.update((name, value) for name, value in variables.items() if name not in lost)
        if unpickler.causes:
            return f"Not restored: {', '.join(lost) or 'parts of some variables'} ({'; '.join(unpickler.causes)})"
        return None

    def save(self, path: str) -> list[str]:
        """Saves what it can, and describes the rest."""
        pickled, unsaved = self.dump_what_fits(self.variables())
        with open(path, "wb") as file:
            pickle.dump({**self.header(), "calls": self.calls}, file)
            file.write(pickled)
        return [f"{name} ({why})" for name, why in unsaved.items()]

    def variables(self) -> dict:
        return {name: value for name, value in self.namespace.items() if name != "__builtins__"}

    def header(self) -> dict:
        # `import xml.dom` binds only `xml`.
        modules = (value for value in self.variables().values() if isinstance(value, types.ModuleType))
        packages = tuple(f"{module.__name__}." for module in modules)
        return {
            "format": self.format_version,
            "python": sys.version_info[:2],
            "path": [str(folder) for folder in sys.path],
            "cwd": os.getcwd(),
            "submodules": [name for name in sys.modules if name.startswith(packages)],
        }

    def dump(self, value: object) -> bytes:
        buffer = io.BytesIO()
        CodePickler(buffer).dump(value)
        if buffer.tell() > self.max_bytes:
            raise MemoryError
        # Some values are written without complaint and then cannot be read, which would block every later call.
        pickle.loads(buffer.getvalue())
        return buffer.getvalue()

    def size_of(self, value: object) -> int:
        return len(self.dump(value))

    def dump_what_fits(self, variables: dict) -> tuple[bytes, dict[str, str]]:
        """Also gives why each of the others was left out."""
        with contextlib.suppress(Exception):
            return self.dump(variables), {}

        too_large = f"all variables together may take {self.max_bytes >> 20} MiB; use a file"
        sizes, unsaved = {}, {}
        for name, value in variables.items():
            try:
                sizes[name] = self.size_of(value)
            except MemoryError:
                unsaved[name] = too_large
            except Exception:
                unsaved[name] = type(value).__name__

        # One pickle for all, so that two names for one object stay one object.
        while True:
            try:
                return self.dump({name: variables[name] for name in sizes}), unsaved
            except Exception:
                largest = max(sizes, key=sizes.get)
                del sizes[largest]
                unsaved[largest] = too_large
