import os
import re
from typing import Any

import affectlab
from affectlab.engine.submitting import Jobs
from affectlab.errors import InputError, suggestion
from affectlab.progress import say

LOCAL = ("submit", "jobs", "dashboard")
PASSWORD = re.compile(r"://[^/\s]*:[^\s]*@")


def submit(*command: str | os.PathLike[str], address: str | None = None, wait: bool = True) -> dict[str, Any]:
    """Runs a command as a Ray job: `submit("train", "mine.yaml", "data.path=s3://lab/faces", address=url)`.

    Returns the command's own result with `job_id` and `job`; without `wait`, only those two, at once.
    """
    arguments = [str(word) for word in command if word != "--json"]
    known = ["list" if name == "catalog" else name for name in affectlab.__all__ if name.islower()]
    if not arguments:
        raise InputError("Name the command to run, as in `affectlab submit --address URL -- train RECIPE`.")
    if arguments[0] in LOCAL:
        raise InputError(f"`{arguments[0]}` cannot be a job. Run it here, without submit.")
    if arguments[0] not in known:
        raise InputError(f"There is no command {arguments[0]}. {suggestion(arguments[0], known)}")
    if {"-h", "--help"} & set(arguments):
        raise InputError(f"Help needs no cluster. Run `affectlab {arguments[0]} --help`.")
    if any(map(PASSWORD.search, arguments)):
        raise InputError("An argument holds a password, which the job would record. Set it on the cluster's nodes.")
    cluster = Jobs(address)
    job_id = cluster.submit(arguments)
    if not wait:
        return {"job_id": job_id, "job": cluster.describe(job_id)}
    say(f"Submitted {job_id}. It goes on if this command is ended.")
    return cluster.follow(job_id)
