"""A small lab on one machine: Ray nodes, servers and a laptop, each with its own network, processes and disk.

They are joined by a bridge that has no route out, and all end with the process that made them. Every machine sees its
own disk at /mnt, and no other's.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from support import until

ISOLATED = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
LAPTOP, SERVERS, HEAD = "10.77.0.2", "10.77.0.3", "10.77.0.10"
JOBS, MLFLOW = f"http://{HEAD}:8265", f"http://{SERVERS}:5000"
BUCKET = "s3://lab"
BIN = Path(sys.executable).parent
PATH = os.pathsep.join([str(BIN), os.environ["PATH"], *map(str, Path("/usr/lib/postgresql").glob("*/bin"))])
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]  # PostgreSQL refuses to run as root
QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "AWS_EC2_METADATA_DISABLED": "true",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "HF_HUB_OFFLINE": "1",
}
# Reads a line of Python at a time, so that the tests can look into the lab's network without a process for each look.
SHELL = """
import boto3, json, requests, sys
from affectlab.storage import Location
for line in sys.stdin:
    try:
        answer = {"value": eval(line)}
    except Exception as error:
        answer = {"error": repr(error)}
    print(json.dumps(answer, default=str), flush=True)
"""


def can_be_built():
    tools = all(shutil.which(tool, path=PATH) for tool in ("unshare", "nsenter", "setpriv", "ip", "initdb", "weed"))
    return tools and os.geteuid() == 0 and not subprocess.run([*ISOLATED, "true"]).returncode


class Machine:
    def __init__(self, lab, name, address, environment):
        self.disk, self.address, self._started = lab.folder / name, address, []
        (self.disk / "tmp").mkdir(parents=True)
        (self.disk / "ray_bootstrap_config.yaml").write_text("{}")  # or Ray asks cloud metadata addresses
        own = {"PATH": PATH, "HOME": "/mnt", "TMPDIR": "/mnt/tmp", "LANG": "C.UTF-8", "LAB_NODE": name}
        self.environment = own | QUIET | environment
        mounts = 'mount --bind "$1" /mnt && mount -t tmpfs hidden "$2" && echo && exec cat'
        self.holder, self.init = _held(["sh", "-c", mounts, "sh", self.disk, lab.folder])
        lab.ip(f"link add {name} master lab up type veth peer eth0 netns {self.init.pid}")
        _ip(self.init, f"addr add {address}/24 dev eth0", "link set eth0 up", "link set lo up")

    def start(self, *command, log=None, **options):
        inside = ["nsenter", f"--target={self.init.pid}", "--net", "--mount", "--pid", "env", "--chdir=/mnt"]
        if log:
            options |= {"stdout": (self.disk / f"{log}.log").open("a"), "stderr": subprocess.STDOUT}
        options = {"stdin": subprocess.DEVNULL, "env": self.environment} | options
        self._started.append(subprocess.Popen([*inside, *map(str, command)], text=True, **options))
        return self._started[-1]

    def run(self, *command, **options):
        process = self.start(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **options)
        out, errors = process.communicate(timeout=240)
        return subprocess.CompletedProcess(command, process.returncode, out, errors)

    def check(self, *command, **options):
        done = self.run(*command, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def processes(self, word):
        """Those with this argument, of what has been started here."""
        started = [psutil.Process(one.pid) for one in self._started if one.poll() is None]
        found = []
        for process in (child for one in started for child in one.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                found += [process] * (word in process.cmdline())
        return found

    def lose(self):
        """As if its power were cut."""
        self.holder.kill()
        self.holder.communicate()


class Lab:
    def __init__(self, folder):
        self.folder, self.machines = folder, {}
        self.token, self.password, self.key = (secrets.token_hex(16) for _ in range(3))
        self.auth = {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": self.token}
        self.s3 = {"AWS_ENDPOINT_URL": f"http://{SERVERS}:8333", "AWS_ACCESS_KEY_ID": "lab"}
        self.s3["AWS_SECRET_ACCESS_KEY"] = self.key
        self.database = f"postgresql://lab:{self.password}@{SERVERS}"
        self._switch, self._switch_init = _held(["sh", "-c", "echo && exec cat"])
        self.ip("link add lab up type bridge")

    def ip(self, command):
        _ip(self._switch_init, command)

    def add(self, name, address, environment):
        self.machines[name] = Machine(self, name, address, environment)
        return self.machines[name]

    def build(self):
        self.laptop, self.servers = (
            self.add("laptop", LAPTOP, self.auth | self.s3),
            self.add("servers", SERVERS, self.s3),
        )
        self._shell = self.laptop.start("python", "-c", SHELL, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._start_s3()
        self._start_postgres()
        self.start_mlflow()
        # The head's checks are quicker than Ray's own, which take a minute to give a node up.
        checks = {"health_check_initial_delay_ms": 0, "health_check_timeout_ms": 2000, "health_check_period_ms": 500}
        options = [
            "--head",
            f"--dashboard-host={HEAD}",
            "--disable-usage-stats",
            f"--system-config={json.dumps(checks)}",
        ]
        self.head = self.start_node("head", HEAD, "--num-cpus=0", *options)
        until(lambda: self.answers(f"{JOBS}/api/version"))
        self.start_worker("gpu", "10.77.0.11", gpus=2)
        self.start_worker("cpu", "10.77.0.12")
        until(lambda: self.answers(self.s3["AWS_ENDPOINT_URL"]))
        self.ask("boto3.client('s3', region_name='us-east-1').create_bucket(Bucket='lab')")
        until(lambda: self.answers(f"{MLFLOW}/health"))
        until(lambda: len(self.nodes()) == 3)

    def start_node(self, name, address, *options):
        places = {
            "AFFECTLAB_STORAGE": f"{BUCKET}/storage",
            "AFFECTLAB_STUDY_DB": f"{self.database}/studies",
            "MLFLOW_TRACKING_URI": MLFLOW,
            "AFFECTLAB_TOKEN": self.token[::-1],
        }
        node = self.add(name, address, self.auth | self.s3 | places)
        ray = ["python", "-m", "ray.scripts.scripts", "start", "--block", "--object-store-memory=200000000"]
        node.start(*ray, f"--node-ip-address={address}", *options, log="ray")
        return node

    def start_worker(self, name, address, gpus=0):
        return self.start_node(name, address, f"--address={HEAD}:6379", "--num-cpus=1", f"--num-gpus={gpus}")

    def start_mlflow(self):
        store = self.database.replace("://", "+psycopg://") + "/mlflow"
        options = [f"--backend-store-uri={store}", f"--artifacts-destination={BUCKET}/mlflow", f"--host={SERVERS}"]
        environment = self.servers.environment | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
        self.servers.start("python", "-m", "mlflow", "server", *options, "--workers=1", log="mlflow", env=environment)

    def stop_mlflow(self):
        for server in self.servers.processes("--workers=1"):
            for process in (*server.children(recursive=True), server):
                process.kill()

    def _start_s3(self):
        identity = {"name": "lab", "credentials": [{"accessKey": "lab", "secretKey": self.key}], "actions": ["Admin"]}
        (self.servers.disk / "s3.json").write_text(json.dumps({"identities": [identity]}))
        (self.servers.disk / "objects").mkdir()
        # Given a master with no gRPC port, as by `weed server`, some releases reconnect to it in a tight loop.
        master = f"-master={SERVERS}:9333.19333"
        parts = [
            ["master", "-mdir=objects", "-peers=none", "-volumeSizeLimitMB=64", "-telemetry=false"],
            ["volume", "-dir=objects", master, "-max=32", "-minFreeSpace=100MiB"],
            ["filer", "-defaultStoreDir=objects", master, "-s3", "-s3.config=s3.json"],
        ]
        own_tmp = 'exec 3<"$(command -v weed)" && mount -t tmpfs own /tmp && exec /proc/self/fd/3 "$@"'  # for sockets
        for part in parts:
            self.servers.start("unshare", "--mount", "sh", "-c", own_tmp, "weed", *part, f"-ip={SERVERS}", log="s3")

    def _start_postgres(self):
        self.servers.disk.chmod(0o777)
        (self.servers.disk / "password").write_text(self.password)
        create = ["initdb", "--pgdata=/mnt/pg", "--username=lab", "--pwfile=/mnt/password", "--auth=scram-sha-256"]
        self.servers.check(*NOBODY, *create, "--no-sync")
        with (self.servers.disk / "pg/pg_hba.conf").open("a") as file:
            file.write("host all all 10.77.0.0/24 scram-sha-256\n")
        options = f"-h {SERVERS} -k /mnt/pg -c fsync=off"
        self.servers.check(*NOBODY, "pg_ctl", "start", "--wait", "--pgdata=/mnt/pg", "--log=/mnt/pg.log", "-o", options)
        for name in ("mlflow", "studies"):
            self.sql(f"create database {name}", "postgres")

    def sql(self, statement, database):
        return self.laptop.check("psql", "-At", f"{self.database}/{database}", "-c", statement).split()

    def ask(self, expression):
        """Evaluates it on the laptop, with `boto3`, `requests` and `Location`."""
        print(expression, file=self._shell.stdin, flush=True)
        answer = json.loads(self._shell.stdout.readline())
        if "error" in answer:
            raise OSError(answer["error"])
        return answer["value"]

    def answers(self, url):
        try:
            return self.ask(f"requests.get({url!r}, timeout=5).status_code < 500")
        except OSError:
            return False

    def ray(self, path):
        return self.ask(f"requests.get('{JOBS}{path}', headers={{'Authorization': 'Bearer {self.token}'}}).json()")

    def nodes(self):
        return [node for node in self.ray("/api/v0/nodes")["data"]["result"]["result"] if node["state"] == "ALIVE"]

    def close(self):
        for machine in self.machines.values():
            machine.holder.kill()
        self._switch.kill()


def _held(command):
    """Namespaces that last until their holder is killed, or its input closes; and their first process."""
    holder = subprocess.Popen([*ISOLATED, *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert holder.stdout.readline()
    return holder, psutil.Process(holder.pid).children()[0]


def _ip(init, *commands):
    inside = ["nsenter", f"--target={init.pid}", "--net", "ip", "-batch", "-"]
    subprocess.run(inside, input="\n".join(commands), text=True, check=True, env={"PATH": PATH})
