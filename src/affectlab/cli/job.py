"""What a submitted job runs: the command as it was typed, with its result marked in the log."""

import io
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from affectlab.cli import running
from affectlab.cli.arguments import app
from affectlab.engine import parcel
from affectlab.engine.submitting import marked
from affectlab.errors import InputError
from affectlab.imports import load
from affectlab.progress import console
from affectlab.storage import home


def main() -> None:
    try:
        job_id, arguments, submitted_from = parcel.unpack(Path.cwd())
    except InputError as error:
        console.print(f"Error: {error}")
        raise SystemExit(error.exit_status) from None
    load("affectlab.cli.main")
    shown = io.StringIO()

    def announce(result: dict[str, Any], serving: bool) -> None:
        sys.stderr.write(marked(job_id, {"result": result, "output": shown.getvalue(), "serving": serving}))
        sys.stderr.flush()

    running.listener = announce
    # On a shared disk, relative paths mean what they did. Ray removes a job's own folder, with any output in it.
    if not os.access(folder := submitted_from, os.R_OK | os.X_OK):
        (folder := home() / "jobs").mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    with redirect_stdout(shown):
        app(arguments, prog_name="affectlab")


if __name__ == "__main__":
    main()
