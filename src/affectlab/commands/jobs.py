from typing import Any

from affectlab.engine.submitting import Jobs
from affectlab.errors import InputError


def jobs(
    action: str = "list", job: str | None = None, address: str | None = None, follow: bool = False
) -> dict[str, Any]:
    """Lists a cluster's jobs, gives one's log and result, or stops one. `follow` waits for it as `submit` does."""
    if action not in ("list", "logs", "stop"):
        raise InputError(f"`jobs {action}` does not exist. Use list, logs or stop.")
    if action != "list" and not job:
        raise InputError(f"Name the job, as in `affectlab jobs {action} JOB`. `affectlab jobs list` shows them.")
    cluster = Jobs(address)
    if action == "list" or not job:
        return {"jobs": [cluster.describe(job)] if job else cluster.newest_first()}
    if action == "stop":
        return {"job_id": job, "job": cluster.stop(job)}
    if follow:
        return cluster.follow(job)
    described, (lines, outcome) = cluster.describe(job), cluster.log(job)
    described["output"] = outcome.get("output", "")
    return {"job_id": job, "job": described, "log": lines, "result": outcome.get("result")}
