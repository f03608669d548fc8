"""Process 1 of a fake MicroVM: it starts the image's command and relays the proxy's connections to loopback."""

import os
import socket
import subprocess
import sys
import threading


def copy(source, target):
    try:
        while chunk := source.recv(1 << 16):
            target.sendall(chunk)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        pass


def relay(outside):
    with outside:
        port = int.from_bytes(outside.recv(2, socket.MSG_WAITALL), "big")
        try:
            inside = socket.create_connection(("127.0.0.1", port))
        except OSError:
            return
        with inside:
            inside.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            inward = threading.Thread(target=copy, args=(outside, inside), daemon=True)
            inward.start()
            copy(inside, outside)
            inward.join()


def accept(listener):
    while True:
        threading.Thread(target=relay, args=(listener.accept()[0],), daemon=True).start()


def main(address, *command):
    if "--user" in command:
        user = int(command[command.index("--user") + 1])
        for folder in ("/work", "/state", "/tmp"):
            os.chown(folder, user, user)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(address)
    listener.listen(128)
    guest = subprocess.Popen(command)
    threading.Thread(target=accept, args=(listener,), daemon=True).start()
    # Orphans come here too. A container ends with its command.
    while os.wait()[0] != guest.pid:
        pass


main(*sys.argv[1:])
