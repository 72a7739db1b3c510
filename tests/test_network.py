"""The demo, traced: it uses Ray Data, Tune, Train and Serve, and MLflow."""

import json
import re
import shutil
import subprocess
import sys

import pytest

from support import COMMAND, predictions

# With no route out, a regression is seen in the trace but sends nothing.
ISOLATED = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
WITH_LOOPBACK = (
    "import fcntl, os, socket, struct, sys;"
    "fcntl.ioctl(socket.socket(), 0x8914, struct.pack('16sH22x', b'lo', 0x41));"  # SIOCSIFFLAGS: up and running
    "os.execvp(sys.argv[1], sys.argv[1:])"
)
LOOPBACK = {"127.0.0.1", "::1", "::ffff:127.0.0.1"}


def can_trace():
    return shutil.which("strace") and shutil.which("unshare") and not subprocess.run([*ISOLATED, "true"]).returncode


@pytest.mark.skipif(not can_trace(), reason="needs strace and network namespaces")
@pytest.mark.usefixtures("no_ray", "own_home")
def test_the_demo_listens_on_loopback_and_connects_to_nothing_else(tmp_path, monkeypatch):
    from affectlab.engine.cluster import LOCAL_ONLY

    for inherited in (*LOCAL_ONLY, "RAY_AUTH_TOKEN", "MLFLOW_DISABLE_TELEMETRY", "CI", "PYTEST_CURRENT_TEST"):
        monkeypatch.delenv(inherited, raising=False)
    calls = "trace=bind,listen,connect,sendto,sendmsg,sendmmsg"
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-yy", "-s0", "-e", calls, "-o", tmp_path / "trace"]
    command = [*ISOLATED, sys.executable, "-c", WITH_LOOPBACK, *strace, *COMMAND, "demo", "--json"]
    process = subprocess.run(command, capture_output=True, text=True, timeout=900)
    assert process.returncode == 0, process.stderr

    trace = (tmp_path / "trace").read_text()
    listening = set(re.findall(r"listen\(\d+<TCP(?:v6)?:\[\[?([\w.:]+?)\]?:\d+\]>", trace))
    reached = set(re.findall(r'(?:connect|send\w+)\(.*?(?:inet_addr\(|AF_INET6, )"([^"]+)"', trace))
    assert "127.0.0.1" in listening & reached
    assert listening | reached <= LOOPBACK

    result = json.loads(process.stdout)
    row = next(row for row in predictions(result["train"]) if result["request"]["files"]["image"].endswith(row["id"]))
    assert result["prediction"]["probabilities"][row["label"]] == pytest.approx(row[f"p_{row['label']}"], abs=1e-3)
    assert result["train"]["metrics"]["test"]["accuracy"] >= 0.9
