"""Ray's Jobs API. It has no channel for a result, so a job prints its own as one marked line of its log."""

import json
import os
import re
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest.mock import patch

from affectlab.engine import cluster, parcel
from affectlab.errors import InputError, RunError
from affectlab.imports import importing
from affectlab.progress import console, say, verbose
from affectlab.tracking.connection import described

ENTRYPOINT = "exec python -m affectlab.cli.job"  # a shell runs it, so it holds nothing of the user's
COMMAND = "affectlab.command"
ENDED = ("SUCCEEDED", "FAILED", "STOPPED")
JOB_ID = re.compile(r"\w[\w.-]*")
POLL_SECONDS = 0.5
POLL_BYTES = 100_000  # of log for each second between polls, as Ray sends all of it every time
STOP_SECONDS = 30  # for a stopped job to close its runs; Ray would give it three
OUTAGE_SECONDS = 120
REQUEST_SECONDS = (cluster.CONNECT_SECONDS, 120)
RAYS_OWN = re.compile(r"Running entrypoint for job |\d{4}-\d\d-\d\d [\d:,]+\s+INFO ")


def marked(job_id: str, outcome: dict[str, Any]) -> str:
    return f"\n{job_id} result: {json.dumps(outcome)}\n"


class Jobs:
    """The jobs of one cluster."""

    def __init__(self, address: str | None) -> None:
        self.address = _checked(address)
        with importing():
            from ray.job_submission import JobSubmissionClient

        class Client(JobSubmissionClient):
            def _do_request(self, *arguments: Any, **options: Any) -> Any:
                options.setdefault("timeout", REQUEST_SECONDS)
                return super()._do_request(*arguments, **options)

        cluster.quieten("ray", "ray.dashboard.modules.dashboard_sdk", "ray.dashboard.modules.job.sdk")
        # Ray would let either of its variables override the address that was asked for.
        with self._asking(), patch.dict(os.environ, RAY_API_SERVER_ADDRESS=self.address):
            self._client = Client(self.address)

    def submit(self, arguments: Sequence[str]) -> str:
        job_id = f"{arguments[0]}-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}-{os.urandom(3).hex()}"
        with tempfile.TemporaryDirectory() as folder:
            parcel.pack(Path(folder), job_id, arguments)
            # Any client can read a job's environment, so nothing of the submitter's goes into it.
            environment = {"working_dir": folder, "env_vars": {"RAY_JOB_STOP_WAIT_TIME_S": str(STOP_SECONDS)}}
            with self._asking():
                self._client.submit_job(
                    entrypoint=ENTRYPOINT,
                    submission_id=job_id,
                    runtime_env=environment,
                    metadata={COMMAND: shlex.join(arguments)},
                )
        return job_id

    def newest_first(self) -> list[dict[str, Any]]:
        with self._asking():
            found = [job for job in self._client.list_jobs() if job.submission_id]
        return [_described(job) for job in sorted(found, key=lambda job: -(job.start_time or 0))]

    def describe(self, job_id: str) -> dict[str, Any]:
        with self._asking(job_id):
            return _described(self._client.get_job_info(job_id))

    def log(self, job_id: str) -> tuple[list[str], dict[str, Any]]:
        """Its lines so far, and its outcome if it has one."""
        with self._asking(job_id):
            whole_lines = self._client.get_job_logs(job_id).split("\n")[:-1]
        lines, outcome, mark = [], {}, f"{job_id} result: "
        for line in whole_lines:
            if line.startswith(mark):
                outcome = json.loads(line.removeprefix(mark))
            elif line and (verbose() or not RAYS_OWN.match(line)):
                lines.append(line)
        return lines, outcome

    def follow(self, job_id: str) -> dict[str, Any]:
        """Shows the log until the job has ended or is serving. Returns its result, or raises its error."""
        shown, heard = 0, time.monotonic()
        leave = f"`affectlab jobs logs {job_id} --follow` follows it, and `affectlab jobs stop {job_id}` ends it."
        try:
            while True:
                with suppress(UnreachableError):
                    job = self.describe(job_id)  # first, so that the log of one that has ended is whole
                    lines, outcome = self.log(job_id)
                    for line in lines[shown:]:
                        console.print(line)
                    shown, heard = len(lines), time.monotonic()
                    if job["status"] in ENDED or outcome.get("serving"):
                        return _result(job, outcome, lines)
                    time.sleep(sum(map(len, lines)) / POLL_BYTES)
                if time.monotonic() - heard > OUTAGE_SECONDS:
                    raise RunError(f"{self.address} no longer answers, but the job may be running. {leave}")
                time.sleep(POLL_SECONDS)
        except KeyboardInterrupt as interrupt:
            interrupt.add_note(f"The job goes on. {leave}")
            raise

    def stop(self, job_id: str) -> dict[str, Any]:
        """Returns once it has ended."""
        with self._asking(job_id):
            if self._client.stop_job(job_id):
                say(f"Stopping {job_id}")
        deadline = time.monotonic() + 2 * STOP_SECONDS
        while (job := self.describe(job_id))["status"] not in ENDED:
            if time.monotonic() > deadline:
                raise RunError(f"{job_id} is still {job['status']}. Look at its node in Ray's dashboard.")
            time.sleep(POLL_SECONDS)
        return job

    @contextmanager
    def _asking(self, job_id: str | None = None) -> Iterator[None]:
        from ray.exceptions import AuthenticationError

        absent = InputError(f"There is no job {job_id} at {self.address}. `affectlab jobs list` shows them.")
        if job_id is not None and not JOB_ID.fullmatch(job_id):
            raise absent
        try:
            yield
        except AuthenticationError:
            raise InputError(f"The token for {self.address} is missing or wrong. {cluster.TOKEN_ADVICE}") from None
        except (OSError, RuntimeError, ValueError, KeyError) as error:
            if job_id and "status code 404" in str(error):
                raise absent from None
            raise UnreachableError(
                f"Ray's job server does not answer at {self.address} ({described(error).rstrip('.')}). Check the "
                "address, whose port is usually 8265, and any tunnel to it."
            ) from None


class UnreachableError(InputError):
    """Ray's job server does not answer."""


def _checked(address: str | None) -> str:
    given = (os.environ.get(name, "") for name in ("RAY_API_SERVER_ADDRESS", "RAY_ADDRESS"))
    address = address or next((one for one in given if one.startswith("http")), None)
    if not address:
        raise InputError("Name the cluster, as in --address http://127.0.0.1:8265, or set RAY_API_SERVER_ADDRESS.")
    if "@" in address:
        raise InputError(f"The address must hold no password. {cluster.TOKEN_ADVICE}")
    address = address if "://" in address else f"http://{address}"
    if not address.startswith(("http://", "https://")):
        raise InputError(f"Jobs go to Ray's dashboard, not to {address}. Give its address, as in http://HEAD:8265.")
    return address.rstrip("/")


def _described(job: Any) -> dict[str, Any]:
    started = (job.start_time or 0) / 1000
    return {
        "id": job.submission_id,
        "status": job.status.value,
        "command": (job.metadata or {}).get(COMMAND, job.entrypoint),
        "started": datetime.fromtimestamp(started, UTC).isoformat(timespec="seconds"),
        "seconds": round(job.end_time / 1000 - started) if job.end_time else None,
        "exit_status": job.driver_exit_code,
        # Where the command itself failed, Ray's message repeats its log.
        "message": job.message if job.status == "FAILED" and job.driver_exit_code is None else None,
    }


def _result(job: dict[str, Any], outcome: dict[str, Any], lines: Sequence[str]) -> dict[str, Any]:
    result, status = outcome.get("result"), job["exit_status"]
    kind = InputError if status == InputError.exit_status else RunError
    if result is not None and set(result) != {"error"}:
        return {**result, "job_id": job["id"], "job": job | {"output": outcome["output"]}}
    if result:
        raise kind(result["error"])
    if job["status"] == "STOPPED" or status == 130:
        raise RunError(f"{job['id']} was stopped. Submit the same command to go on from there.")
    if status == 127 or any("specification for 'affectlab" in line or "named affectlab" in line for line in lines):
        raise RunError("`python` on the cluster's head has no AffectLab. Install it, and start Ray with it on PATH.")
    if status is None or status < 0:
        cause = job["message"] or f"its process was killed by signal {-(status or 0)}"
        raise RunError(f"{job['id']} did not finish: {cause.rstrip('.')}. Submit the same command to resume it.")
    raise kind(f"{job['id']} ended with status {status} and no result. Its log, above, says why.")
