import atexit
import os
import socket
import subprocess
import sys
import time
from contextlib import nullcontext, suppress

import psutil

from affectlab.commands.services import Service, free_port
from affectlab.engine.study import open_storage
from affectlab.errors import InputError, RunError
from affectlab.places import Places
from affectlab.progress import verbose
from affectlab.tracking import connection, mirror

HOST = "127.0.0.1"
START_SECONDS = 120


def dashboard(mlflow_port: int = 5000, optuna_port: int = 8080) -> Service:
    """Starts MLflow's and Optuna's dashboards over this home, on loopback. Port 0 takes any that is free."""
    places = Places.from_environment()
    ports = {"optuna": free_port(HOST, optuna_port, "--optuna-port")}
    commands = {}
    urls = {"mlflow": connection.without_password(places.tracking_uri)}
    if not places.tracking_uri.startswith("http"):  # a tracking server is its own dashboard
        ports["mlflow"] = free_port(HOST, mlflow_port, "--mlflow-port")
        if ports["mlflow"] == ports["optuna"]:
            raise InputError(f"Both dashboards cannot have port {ports['mlflow']}. Change --optuna-port.")
        commands["mlflow"] = [
            "-m",
            "mlflow",
            "server",
            "--host",
            HOST,
            "--port",
            str(ports["mlflow"]),
            "--workers",
            "1",
        ]
    open_storage(places)
    urls |= {name: f"http://{HOST}:{port}" for name, port in ports.items()}
    urls["runs"] = urls["mlflow"]
    # This also creates the tables, once. A tracking server that is down need not keep Optuna's dashboard closed.
    with suppress(RunError) if "mlflow" not in ports else nullcontext(), connection.connected(places) as client:
        urls["runs"] = mirror.page_of(urls["mlflow"], mirror.experiment_id(client, places))
    commands["optuna"] = ["-m", "affectlab.tracking.studies", HOST, str(ports["optuna"]), urls["mlflow"]]

    # Database addresses go through the environment: other users can read a command line.
    environment = os.environ | connection.ENVIRONMENT
    environment |= {
        "AFFECTLAB_HOME": str(places.home),
        "AFFECTLAB_STORAGE": str(places.storage),
        "MLFLOW_BACKEND_STORE_URI": places.tracking_uri,
        "MLFLOW_ARTIFACTS_DESTINATION": str(places.artifacts),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    output = sys.stderr if verbose() else subprocess.DEVNULL
    servers = [
        psutil.Popen([sys.executable, "-P", *command], env=environment, cwd=places.home, stdout=output, stderr=output)
        for command in commands.values()
    ]

    def stop() -> None:
        for server in servers:
            with suppress(psutil.Error):
                for process in (*server.children(recursive=True), server):
                    process.kill()
            server.wait()

    atexit.register(stop)
    service = Service(urls["mlflow"], urls, stop, lambda: all(server.poll() is None for server in servers))
    deadline = time.monotonic() + START_SECONDS
    while not all(map(_answers, ports.values())):
        if not service.alive() or time.monotonic() > deadline:
            stop()
            raise RunError("A dashboard did not start. Run it again with --verbose to see why.")
        time.sleep(0.2)
    return service


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
