"""The guest program. It keeps a copy of one context's files, and runs that context's calls on it.

It answers JSON requests: over HTTP in a MicroVM, and on its standard streams under bubblewrap.
"""

import argparse
import os
import sys

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.dirname(__file__))

import processes
import serving
from calls import Calls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listen", help="the address to serve HTTP on")
    parser.add_argument("--user", type=int, help="the user and group id that code runs as")
    parser.add_argument("--root", default="/", help="the folder that holds work, state and tmp")
    arguments = parser.parse_args()

    processes.become_supervisor(arguments.user)
    calls = Calls(arguments.root)
    if arguments.listen:
        serving.serve_http(calls, arguments.listen)
    else:
        serving.serve_streams(calls)
        processes.end_all()
        os._exit(0)


main()
