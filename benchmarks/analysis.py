"""Times the statistics and the pages on made-up predictions and trials: `python benchmarks/analysis.py [FOLDER]`.

The pages are written to FOLDER, if one is given.
"""

import sys
import time
from pathlib import Path

import numpy as np
from scipy.special import log_softmax

from affectlab.analysis.comparison import Contender, compare_all
from affectlab.analysis.groups import group_evidence
from affectlab.analysis.outcomes import Outcomes
from affectlab.analysis.pages import page
from affectlab.analysis.predictions import prediction_table
from affectlab.analysis.run_report import scored_sections
from affectlab.analysis.sweep_report import sweep_sections
from affectlab.target import Target

SIZES = ((500, 3, 20), (500_000, 8, 2000), (500_000, 8, 0), (35_000, 700, 0))  # rows, classes, groups
TRIALS = (20, 1000)


def predictions(rows, classes, groups, seed):
    labels = np.random.default_rng(0).integers(classes, size=rows)
    logits = np.random.default_rng(seed).standard_normal((rows, classes), np.float32)
    logits[np.arange(rows), labels] += 2
    leading = {
        "id": [f"clips/{row}.mp4" for row in range(rows)],
        "group": [f"s{row % groups}" if groups else None for row in range(rows)],
        "split": ["test"] * rows,
    }
    target = Target("classification", tuple(f"class {at}" for at in range(classes)))
    return prediction_table(target, leading, log_softmax(logits, 1), labels)


def run_page(table, evidence):
    scores = dict.fromkeys(("val", "test"), evidence["bootstrap"]["scores"])
    record = {"metrics": scores, "baseline": scores, "counts": {"test": len(table)}, **evidence}
    return page("A run", scored_sections(record, Outcomes.of(table)))


def sweep_page(count):
    random = np.random.default_rng(0)
    parameters = {f"model.p{at}": {"kind": "uniform", "values": [0, 1]} for at in range(10)}
    trials = []
    for number, values in enumerate(random.uniform(size=(count, 10)).tolist()):
        loss = (values[0] - 0.3) ** 2 + (1 - values[1]) / 3 + random.uniform(0, 0.05)
        val = {"loss": loss, "latency": 1 + 9 * values[1]}
        params = dict(zip(parameters, values, strict=True))
        trials.append({"number": number, "params": params, "val": val, "state": "COMPLETE"})
    return page("A sweep", sweep_sections({"metrics": ["loss", "latency"], "parameters": parameters}, trials))


def timed(title, function, *arguments):
    started = time.process_time()
    result = function(*arguments)
    size = f", {len(result) / 1e6:.1f} MB" if isinstance(result, str) else ""
    print(f"{title}: {time.process_time() - started:.3f} s{size}", flush=True)
    if size and sys.argv[1:]:
        Path(sys.argv[1], f"{title}.html").write_text(result, "utf-8")
    return result


if __name__ == "__main__":
    group_evidence(predictions(*SIZES[0], 1))  # so that no import is timed
    for rows, classes, groups in SIZES:
        name = f"{rows} rows of {classes} classes in {groups} groups"
        tables = [predictions(rows, classes, groups, seed) for seed in (1, 2)]
        evidence = timed(f"{name}, bootstrap", group_evidence, tables[0])
        for metric in ("accuracy", "macro_f1", "auc"):
            timed(f"{name}, compare {metric}", compare_all, [*map(Contender, "AB", tables)], metric)
        timed(f"{name}, report", run_page, tables[0], evidence)
    for count in TRIALS:
        timed(f"{count} trials, report", sweep_page, count)
