import os
import re
from datetime import UTC, datetime
from functools import partial
from typing import Any

from affectlab.analysis.outcomes import Outcomes
from affectlab.analysis.pages import Block, Note, Section, page
from affectlab.analysis.run_report import curves_section, record_section, scored_sections
from affectlab.analysis.sweep_report import sweep_sections
from affectlab.analysis.verdicts import caveats
from affectlab.analysis.wording import settings
from affectlab.commands.results import named_run, tested
from affectlab.errors import InputError
from affectlab.imports import call
from affectlab.places import Places
from affectlab.storage import Location
from affectlab.tracking import liveness
from affectlab.tracking.runs import SKIPPED, STAGES, Run, folder_of, newest_first

TRIAL = re.compile(r"\.(?:f(\d+))?t(\d+)$")


def report(run: str, out: str | os.PathLike[str] | None = None, include_media: bool = False) -> dict[str, Any]:
    """Writes one self-contained HTML page on a run or a sweep, by default to `report-RUN_ID.html`.

    It holds no face, voice or signal unless `include_media` adds the samples that the model got most wrong.
    """
    places = Places.from_environment()
    liveness.close_abandoned(places)
    subject = named_run(places, run)
    file = Location.of("." if out is None else out)
    file = file / f"report-{subject.id}.html" if file.is_folder() else file
    if file.suffix not in (".html", ".htm"):
        raise InputError(f"A report is a web page, so it cannot be written to {file.name}. End --out in .html.")

    record = subject.record
    sections = sweep_sections(record["space"], _trials(places, subject)) if record["kind"] == "sweep" else []
    started = datetime.fromtimestamp(record["started"], UTC).strftime("%Y-%m-%d %H:%M UTC")
    lead: list[Block] = [f"{'Sweep' if sections else 'Run'} {subject.id} of {record['recipe']}, {started}"]
    if record["status"] == "FINISHED" and (sections or "test" in record["metrics"]):
        scored, predictions = tested(places, subject)
        previews = partial(call, "affectlab.analysis.previews:previews", scored.record) if include_media else None
        results = scored_sections(scored.record, Outcomes.of(predictions), previews)
        sections = [*results[:1], *sections, *results[1:]]
        if isinstance(scored.record.get("trial"), int):
            lead.append(f"The winner is trial {scored.record['trial']}: {settings(scored.record['params'])}")
    else:
        scored, state = subject, (record.get("state") or record["status"]).lower()
        lead.append(Note(f"This {record['kind']} has no test scores. Its state: {state}. {record.get('error') or ''}"))
    if protocol := record.get("protocol"):
        lead.append(Note(f"Protocol: {protocol}") if caveats(protocol) else f"Protocol: {protocol}")
    lead += [Note(warning) for warning in scored.record.get("warnings", [])]

    try:
        file.write(page(record["name"], [*sections, *_provenance(places, scored)], lead).encode())
    except OSError as error:
        raise InputError(f"{file} cannot be written: {error}. Name another file with --out.") from error
    return {"run_id": subject.id, "report": str(file), "includes_media": include_media}


def _provenance(places: Places, run: Run) -> list[Section]:
    folders = [folder_of(places, member["run_id"]) for member in run.record.get("runs", [])] or [run.folder]
    return [
        curves_section(run.record, [(folder / STAGES).read_json_or([]) for folder in folders]),
        record_section(run.record, (run.folder / SKIPPED).read_json_or([])),
    ]


def _trials(places: Places, sweep: Run) -> list[dict[str, Any]]:
    """From their own runs, so that a report needs no database and can be made while the sweep goes on."""
    trials = []
    for run in newest_first(places, sweep):
        if (numbers := TRIAL.search(run.id)) and run.record.get("state"):
            trial = {"number": int(numbers[2]), "val": run.record["metrics"]["val"]}
            trial |= {"fold": int(numbers[1] or 0)} if len(sweep.record["data"]) > 1 else {}
            trials.append(trial | {field: run.record[field] for field in ("params", "state", "error")})
    return sorted(trials, key=lambda trial: (trial.get("fold", 0), trial["number"]))
