"""Runs one shell call in a new bash, and carries its variables, functions and working directory to the next."""

import contextlib
import fcntl
import json
import os
import re
import shlex
import tempfile

import processes
from place import Place
from watch import Stopped, Watch, ended_early

FORMAT = 1
# For a process substitution, which bash does not wait for.
LINGER_SECONDS = 0.2
# Above the descriptors that scripts use.
DUMP_DESCRIPTOR = 200
SET_BY_BASH = re.compile(
    r"__a2a.*|_|BASH.*|DIRSTACK|EPOCH\w+|FUNCNAME|GROUPS|HISTCMD|LINENO|OPT(ARG|IND)|PIPESTATUS|PWD|S?RANDOM|SECONDS|SHELLOPTS"
)
# Names and their declarations, then the functions, extglob and the working directory under names that no variable can have.
DUMP = r"""{
  builtin set +euvx
  while IFS= builtin read -r __a2a_name; do
    builtin printf '%s\0' "$__a2a_name"; builtin declare -p "$__a2a_name"; builtin printf '\0'
  done <<< "$(builtin compgen -v)"
  builtin printf '()\0'; builtin declare -f; builtin printf '\0+\0'; builtin shopt -p extglob; builtin printf '\0.\0%s\0' "$PWD"
} 2>/dev/null >&"$__a2a_descriptor" """
# One line, so that errors give the script's own line numbers. The script may set an EXIT trap of its own.
WRAPPER = (
    "__a2a_dump=$1 __a2a_descriptor=$2; set --; "
    "IFS= read -rd '' __a2a_saved; IFS= read -rd '' __a2a_source; exec </dev/null; "
    'eval "$__a2a_dump"; eval "$__a2a_saved"; '
    # Inside a function, its local variables would be taken for the script's.
    """trap '{ [[ ${FUNCNAME-} ]] || builtin eval "$__a2a_dump"; } 2>/dev/null' EXIT; """
    'builtin eval "$__a2a_source"; '
    '{ __a2a_code=$?; builtin eval "$__a2a_dump"; } 2>/dev/null; builtin exit "$__a2a_code"'
)


def run_shell(program: dict, place: Place, watch: Watch) -> tuple[int, str]:
    if "\0" in program["source"]:
        raise Stopped("The command holds a NUL character, which bash cannot read.")
    path = f"{place.state}/shell.json"
    saved = {"format": FORMAT, "cwd": "/work", "declarations": []}
    if os.path.exists(path) and not program["reset"]:
        saved = read_state(path)
    cwd = saved["cwd"].replace("/work", place.work, 1) if saved["cwd"].startswith("/work") else saved["cwd"]
    # Without extglob, a function that uses it would not parse. The last declaration sets it as it was.
    restore = "\n".join(
        [f"cd {shlex.quote(cwd)} 2>/dev/null", "shopt -s extglob" * bool(saved["declarations"]), *saved["declarations"]]
    )

    most_bytes = watch.limits["shellStateBytes"]
    with tempfile.TemporaryFile(dir=place.tmp) as script, tempfile.TemporaryFile(dir=place.tmp) as dumps:
        script.write(os.fsencode(restore) + b"\0" + program["source"].encode(errors="replace") + b"\0")
        script.seek(0)
        watch.allow(program["timeoutSeconds"])
        exit_code = run_bash(script, dumps, place, watch)
        dumps.seek(0)
        dumped = dumps.read(4 * most_bytes)

    changes = changes_in(os.fsdecode(dumped), place)
    state = {**saved, **changes}
    text = json.dumps(state)
    if len(dumped) == 4 * most_bytes or len(text) > most_bytes:
        raise Stopped(f"Its variables hold more than {most_bytes >> 20} MiB. Unset the large ones, or use files.")
    if not changes:
        watch.output.note(
            "This call's variables and directory were not kept, since it ended in exec, a function or its own EXIT trap."
        )
    with open(path, "w") as file:
        file.write(text)
    return exit_code, state["cwd"]


def read_state(path: str) -> dict:
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError), open(path) as file:
        saved = json.load(file)
        if saved["format"] > FORMAT:
            raise Stopped(
                f"The shell's state has format {saved['format']}, from a newer a2a-cdk. Set reset to start afresh."
            )
        return {"format": FORMAT, "cwd": str(saved["cwd"]), "declarations": list(map(str, saved["declarations"]))}
    raise Stopped("The shell's saved state cannot be read. Set reset to start afresh.")


def run_bash(script, dumps, place: Place, watch: Watch) -> int:
    pipe, output = os.pipe()
    descriptor = fcntl.fcntl(dumps, fcntl.F_DUPFD_CLOEXEC, DUMP_DESCRIPTOR)
    with open(pipe, "rb"):
        with open(output, "wb"), open(descriptor, "wb"):
            command = ["bash", "--noprofile", "--norc", "-c", WRAPPER, "bash", DUMP, str(descriptor)]
            bash = processes.start(command, place, script, output, (descriptor,))
        try:
            watch.wait(bash, pipe)
            watch.drain(pipe, LINGER_SECONDS)
        finally:
            if not processes.IS_LINUX:  # There, `end_all` cannot find its children.
                processes.signal_group(bash.pid, 9)
    if bash.returncode < 0:
        raise ended_early("The shell", bash.returncode)
    return bash.returncode


def changes_in(dumped: str, place: Place) -> dict:
    """Keeps only what differs from a new shell, since the next sandbox may have another PATH."""
    dumps, fields = [{}], iter(dumped.split("\0"))
    for name, text in zip(fields, fields):
        if not SET_BY_BASH.fullmatch(name):
            dumps[-1][name] = text
        if name == ".":
            dumps.append({})
    if len(dumps) < 3:
        return {}
    first, last = dumps[0], dumps[-2]
    cwd = last.pop(".")
    del first["."], first["+"]
    unset = [f"unset {name}" for name in sorted(first.keys() - last.keys())]
    return {
        "cwd": place.as_named(cwd),
        "declarations": unset + [text for name, text in last.items() if text != first.get(name)],
    }
