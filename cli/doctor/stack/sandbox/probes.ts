// Python programs that show what code in the sandbox can do. Each prints one line of JSON.
import { TARGETS } from './probe-targets.ts';

const WAIT_SECONDS = 4;

export interface GuestReport {
  user: number;
  /** Whether it could become root again. */
  mayBeRoot: boolean;
  machine: string;
  versions: Record<string, string>;
}

export const GUEST_PROBE = `
import io, json, os, platform
import matplotlib, openpyxl, pandas
book = io.BytesIO()
pandas.DataFrame({"n": [1, 2]}).to_excel(book, engine="openpyxl")
pandas.read_excel(book).plot().figure.savefig(io.BytesIO(), format="png")
versions = {"Python": platform.python_version()}
versions.update({each.__name__: each.__version__ for each in (pandas, matplotlib, openpyxl)})
status = dict(line.split(":", 1) for line in open("/proc/self/status"))
privileged = 0 in os.getresuid() or int(status["CapPrm"], 16) != 0
print(json.dumps({"user": os.getuid(), "mayBeRoot": privileged, "machine": platform.machine(), "versions": versions}))
`;

export interface ReachReport {
  internet: boolean;
  dns: boolean;
  credentials: boolean;
}

/** It asks only whether a role is served, and never for the role's keys. */
export const reachProbe = (): string => `
import http.client, json, os, socket, threading, time
targets = json.loads(${JSON.stringify(JSON.stringify(TARGETS))})
found = {"internet": False, "dns": False, "credentials": False}

def connects(address):
    socket.create_connection(tuple(address), ${WAIT_SECONDS}).close()
    return True

def metadata(method, path, headers):
    connection = http.client.HTTPConnection(*targets["metadata"], timeout=${WAIT_SECONDS})
    connection.request(method, "/latest/" + path, headers=headers)
    reply = connection.getresponse()
    return reply.read().decode().strip() if reply.status == 200 else ""

def has_credentials():
    if any(name.startswith(("AWS_ACCESS_KEY_ID", "AWS_CONTAINER_CREDENTIALS")) for name in os.environ):
        return True
    token = metadata("PUT", "api/token", {"X-aws-ec2-metadata-token-ttl-seconds": "10"})
    return metadata("GET", "meta-data/iam/security-credentials/", {"X-aws-ec2-metadata-token": token})

def attempt(name, works, *arguments):
    try:
        if works(*arguments):
            found[name] = True
    except (OSError, http.client.HTTPException):
        pass

attempts = [("internet", connects, address) for address in targets["internet"]]
attempts += [("dns", ${TARGETS.resolver}, targets["name"]), ("credentials", has_credentials)]
threads = [threading.Thread(target=attempt, args=each, daemon=True) for each in attempts]
for thread in threads:
    thread.start()
# A resolver has no timeout of its own.
deadline = time.monotonic() + ${2 * WAIT_SECONDS}
for thread in threads:
    thread.join(max(0, deadline - time.monotonic()))
print(json.dumps(found))
`;

/** A generator cannot be saved, so only a process that lived on can still have it. */
export const REMEMBER = 'counter = (n for n in range(9))\nprint(next(counter))';
export const RECALL = 'print(next(counter) if "counter" in globals() else -1)';
