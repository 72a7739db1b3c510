"""Optuna's dashboard, as a process of `dashboard`. It links each sweep and trial with its MLflow run, both ways.

The links are kept here, and not by the sweep, because only now are the two addresses known.
"""

from __future__ import annotations

import re
import sys
import threading
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

import optuna
import optuna_dashboard

from affectlab.places import Places
from affectlab.tracking.connection import connect, described
from affectlab.tracking.mirror import page_of
from affectlab.tracking.runs import MIRROR, folder_of

if TYPE_CHECKING:
    from mlflow import MlflowClient

POLL_SECONDS = 2
NOTE = "mlflow.note.content"
_LINK = re.compile(r"^\[Open in (?:MLflow|Optuna)\]\(.*\)\n*", re.MULTILINE)

Noted = optuna.Study | optuna.Trial


class Linker:
    def __init__(self, places: Places, optuna_url: str, mlflow_url: str) -> None:
        self.places, self.optuna_url, self.mlflow_url = places, optuna_url, mlflow_url
        self.storage = optuna.storages.get_storage(places.study_uri)
        self.linked: set[tuple[str, str]] = set()

    def keep_linking(self) -> None:
        client = None
        while True:
            try:
                client = client or connect(self.places)
                for run_id, page, study, trial_id in self._pages():
                    if (run_id, page) not in self.linked:
                        self._link(client, run_id, page, study if trial_id is None else optuna.Trial(study, trial_id))
            except Exception as error:  # a database that is busy or away is tried again
                print(f"The dashboards could not be linked: {described(error)}", file=sys.stderr)
            time.sleep(POLL_SECONDS)

    def _pages(self) -> Iterator[tuple[str, str, optuna.Study, int | None]]:
        """Each sweep's run and page in Optuna's dashboard, and then each trial's, the newest first."""
        studies = [optuna.Study(one.study_name, self.storage) for one in reversed(self.storage.get_all_studies())]
        pages = {study: f"{self.optuna_url}/dashboard/studies/{study._study_id}" for study in studies}
        for study, page in pages.items():
            if run_id := study.user_attrs.get("affectlab", {}).get("run_id"):
                yield run_id, page, study, None
        for study, page in pages.items():
            for trial in reversed(study.get_trials(deepcopy=False)):
                if run_id := trial.user_attrs.get("affectlab", {}).get("run_id"):
                    yield run_id, f"{page}/trials?numbers={trial.number}", study, trial._trial_id

    def _link(self, client: MlflowClient, run_id: str, page: str, noted: Noted) -> None:
        from mlflow.exceptions import MlflowException

        if not (mirrored := (folder_of(self.places, run_id) / MIRROR).read_json_or(None)):
            return  # MLflow does not have it yet
        try:
            run = client.get_run(mirrored["run_id"])
            if note := _with_link(run.data.tags.get(NOTE, ""), "Optuna", page):
                client.set_tag(run.info.run_id, NOTE, note)
            address = page_of(self.mlflow_url, run.info.experiment_id, run.info.run_id)
            if note := _with_link(optuna_dashboard.get_note(noted), "MLflow", address):
                optuna_dashboard.save_note(noted, note)
        except MlflowException as error:
            if error.error_code not in ("INVALID_PARAMETER_VALUE", "RESOURCE_DOES_NOT_EXIST"):  # it was deleted there
                raise
        self.linked.add((run_id, page))


def _with_link(note: str, where: str, address: str) -> str | None:
    """What a user has written stays. None if the link is there already."""
    link = f"[Open in {where}]({address})"
    return None if link in note else f"{link}\n\n{_LINK.sub('', note)}".strip()


def main(host: str, port: str, mlflow_url: str) -> None:
    places = Places.from_environment()
    threading.Thread(target=Linker(places, f"http://{host}:{port}", mlflow_url).keep_linking, daemon=True).start()
    optuna_dashboard.run_server(places.study_uri, host, int(port))


if __name__ == "__main__":
    main(*sys.argv[1:])
