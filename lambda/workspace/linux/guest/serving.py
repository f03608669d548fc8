"""The two ways in which requests arrive."""

import json
import socketserver
import subprocess
import sys
import threading

import processes
from calls import Calls

GUEST_PORT = 8080
HOOKS_PORT = 9000
HOOKS = "/aws/lambda-microvms/runtime/v1/"
MAX_REQUEST_BYTES = 16 << 20
# Lambda prefetches what the validate hook touches, which shortens each VM's first call.
REHEARSAL = "import io, openpyxl, pandas; pandas.Series([1]).plot().figure.savefig(io.BytesIO())"


def serve_streams(calls: Calls) -> None:
    """One line for each request and reply, until the server closes its end."""
    writing = threading.Lock()

    def answer(message: dict) -> None:
        line = json.dumps({"id": message["id"], "reply": calls.answer(message["request"])})
        with writing:
            print(line, flush=True)

    print(json.dumps({"id": 0}), flush=True)
    for line in sys.stdin.buffer:
        threading.Thread(target=answer, args=[json.loads(line)], daemon=True).start()


def serve_http(calls: Calls, address: str) -> None:
    from http.server import BaseHTTPRequestHandler

    def answer(path: str, body: bytes) -> tuple[int, dict]:
        return (200, calls.answer(json.loads(body))) if path == "/" else (404, {})

    def hook(path: str, _: bytes) -> tuple[int, dict]:
        if path == f"{HOOKS}validate" and not calls.ticket:
            rehearsal = processes.start([sys.executable, "-c", REHEARSAL], calls.place, subprocess.DEVNULL, None)
            return (500 if rehearsal.wait() else 200), {}
        return (200 if path == f"{HOOKS}ready" else 404), {}

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self) -> None:
            try:
                status, reply = self.server.route(self.path, self.read_body())
            except ValueError:
                status, reply, self.close_connection = 400, {}, True
            body = json.dumps(reply).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def read_body(self) -> bytes:
            if self.headers.get("transfer-encoding", "").lower() != "chunked":
                return self.read(int(self.headers.get("content-length", 0)), MAX_REQUEST_BYTES)
            # A proxy may pass a body on in chunks.
            body = bytearray()
            while size := int(self.rfile.readline(100).split(b";")[0], 16):
                body += self.read(size + 2, MAX_REQUEST_BYTES - len(body))[:-2]
            self.rfile.readline(100)
            return body

        def read(self, size: int, room: int) -> bytes:
            if not 0 <= size <= room:
                raise ValueError("The request is too large.")
            return self.rfile.read(size)

        def log_message(self, *_) -> None:
            pass

    class Server(socketserver.ThreadingTCPServer):
        allow_reuse_address = daemon_threads = True

    # In this order, so that `ready` is answered only once both listen.
    guest, hooks = Server((address, GUEST_PORT), Handler), Server((address, HOOKS_PORT), Handler)
    guest.route, hooks.route = answer, hook
    threading.Thread(target=hooks.serve_forever, daemon=True).start()
    guest.serve_forever()
