"""Answers requests. Each names its call by a serial number, and is safe to repeat: a call's code starts once."""

import hmac
import os
import threading

import processes
from mirror import Mirror
from place import Place
from python_runner import PythonRunner
from shell_runner import run_shell
from watch import Stopped, Watch

FORMAT = 1
# Lambda suspends a VM that is silent, so a long call is asked for again and again.
WAIT_SECONDS = 10
STOP_SECONDS = 20
# Changes up to this size travel with the result.
INLINE_BYTES = 256 << 10
NEW_SANDBOX = (
    "This is a new sandbox, since the last one has ended. Files under /work were kept. "
    "Files in /tmp and running processes are gone."
)


class Call:
    def __init__(self, serial: int) -> None:
        self.serial = serial
        self.language: str | None = None
        self.canceled, self.ended = threading.Event(), threading.Event()
        self.reply = {"status": "running"}

    def cancel(self) -> None:
        self.canceled.set()
        if self.language and not self.ended.wait(STOP_SECONDS):
            raise TimeoutError("A call would not stop.")


class Calls:
    def __init__(self, root: str) -> None:
        self.place = Place(root)
        self.mirror = Mirror(self.place.root)
        self.python = PythonRunner(self.place)
        self.lock = threading.Lock()
        # The first request sets it, before any code runs. So code cannot send requests of its own.
        self.ticket: str | None = None
        self.empty_disk_bytes = 0
        self.call = Call(0)
        # The last call that ran, until we hear whether the workspace kept it.
        self.unsettled: Call | None = None
        self.has_run = self.is_successor = False

    def answer(self, request: dict) -> dict:
        try:
            with self.lock:
                call = self.call_of(request)
                reply = OPERATIONS[request["operation"]](self, call, request) if call else {"status": "stale"}
            if reply is None:
                call.ended.wait(WAIT_SECONDS)
            return reply or call.reply
        except Exception as error:
            return broken(error)

    def call_of(self, request: dict) -> Call | None:
        if request["format"] != FORMAT:
            raise ValueError(f"The request has format {request['format']}, and this sandbox reads {FORMAT}.")
        if not self.ticket:
            self.ticket, self.empty_disk_bytes = request["ticket"], self.place.disk_bytes()
        if not hmac.compare_digest(self.ticket, request["ticket"]):
            raise PermissionError("The request is for another sandbox.")
        if request["serial"] > self.call.serial:
            if request["isStarted"]:
                raise LookupError("This sandbox has not seen the call.")
            self.call.cancel()
            self.call = Call(request["serial"])
        return self.call if request["serial"] == self.call.serial else None

    def prepare(self, call: Call, request: dict) -> dict:
        if call.language:
            return {"status": "prepared", "needs": []}
        last, kept, self.unsettled = self.unsettled, request.get("keptSerial"), None
        self.is_successor = bool(kept) and not self.has_run
        if last and kept == last.serial:
            self.mirror.adopt(request["entries"])
        elif last and last.language == "python":
            self.python.end()
        return {"status": "prepared", "needs": self.mirror.update(request["entries"])}

    def put(self, call: Call, request: dict) -> dict:
        for piece in request["pieces"]:
            self.mirror.receive(piece)
        return {"status": "done"}

    def run(self, call: Call, request: dict) -> dict | None:
        if call.language:
            return None
        if self.mirror.arriving or call.canceled.is_set():
            return {"status": "stale"}
        call.language, self.unsettled = request["program"]["language"], call
        threading.Thread(target=self.perform, args=[call, request["program"], request["limits"]], daemon=True).start()
        return None

    def get(self, call: Call, request: dict) -> dict:
        contents = [self.mirror.read(part["path"], part["offset"], part["length"]) for part in request["ranges"]]
        return {"status": "read", "contents": contents}

    def stop(self, call: Call, request: dict) -> dict:
        call.cancel()
        return {"status": "done"}

    def perform(self, call: Call, program: dict, limits: dict) -> None:
        try:
            watch = Watch(self.place, limits, self.empty_disk_bytes, call.canceled)
            if self.is_successor:
                watch.output.note(NEW_SANDBOX)
            self.has_run = True
            try:
                result, changes = self.execute(call, program, watch)
            except Stopped as stop:
                result, changes = {"stopped": self.clear_up(call, watch, stop), "cwd": "/work"}, {}
            call.reply = {"status": "ended", "result": {**result, "output": watch.output.text()}, **changes}
        except Exception as error:
            call.reply = broken(error)
            processes.end_all()
        finally:
            call.ended.set()

    def execute(self, call: Call, program: dict, watch: Watch) -> tuple[dict, dict]:
        # Python would go on with other variables than those saved, or write to a file that nobody can read.
        touched = tuple(f"{self.mirror.root}{path}/" for path in self.mirror.received | self.mirror.replaced)
        has_old_file = touched and any(f"{path}/".startswith(touched) for path in processes.removed_open_files())
        if has_old_file or any(path.startswith("state/python") for path in self.mirror.replaced):
            self.python.end()
        self.mirror.replaced.clear()
        self.mirror.received.clear()
        self.place.furnish()
        self.mirror.let_clock_tick()
        if call.language == "python":
            exit_code, cwd = self.python.run(program, call.serial, watch)
        else:
            exit_code, cwd = run_shell(program, self.place, watch)
        watch.check_usage()
        if left_running := processes.end_all(self.python.group):
            watch.output.note(f"Processes end with their call, and {left_running} still ran.")

        changes, dropped = self.mirror.changes(watch.limits, processes.mapped_files())
        if dropped:
            names = ", ".join(f"/{path}" for path in dropped[:20])
            watch.output.note(f"Only files and folders are kept, not links, pipes or sockets. Removed: {names}")
        files = [entry for entry in changes["written"] if "size" in entry]
        if sum(entry["size"] + len(entry["path"]) for entry in files) <= INLINE_BYTES:
            changes["contents"] = [self.mirror.read(entry["path"], 0, entry["size"]) for entry in files]
        return {"exitCode": exit_code, "cwd": self.place.as_named(cwd)}, {"changes": changes}

    def clear_up(self, call: Call, watch: Watch, stop: Stopped) -> str:
        """Returns why it stopped. The next call's update undoes what it did to the files."""
        full_disk = watch.full_disk()
        if call.language == "python" or full_disk:
            self.python.end()
        processes.end_all(self.python.group)
        if not full_disk:
            return str(stop)
        self.place.empty_scratch()
        return f"{full_disk} /tmp was emptied."


OPERATIONS = {name: getattr(Calls, name) for name in ("prepare", "put", "run", "get", "stop")}


def broken(error: Exception) -> dict:
    """The server logs it, so it quotes no file's name."""
    detail = os.strerror(error.errno) if getattr(error, "errno", None) else str(error)[:200]
    return {"status": "broken", "problem": f"{type(error).__name__}: {detail}"}
