"""The names under a table's `metrics`, and their headings."""

from affectlab.errors import suggestion
from affectlab.media import SIGNALS
from affectlab.target import METRICS

SCORES = tuple(dict.fromkeys(metric for names in METRICS.values() for metric in names))
OF_A_CLASS = ("precision", "recall", "f1")
COSTS = ("latency_ms", "gflops", "parameters_m")
GAIN = "gain"  # of the first metric, over the row that the table is `against`
SIDES = ("train", "val")
# What may follow each prefix; None where the workload or the data decides.
KINDS = {
    **dict.fromkeys(SIDES, SCORES),
    "cost": COSTS,
    **dict.fromkeys(("explain", "readout", "learned", "stage")),
}

TITLES = {
    **{name: name.upper() for name in ("uar", "mcc", "auc", "mse", "mae", "pcc", "ccc", "f1", *SIGNALS)},
    "iou": "IoU",
    "macro_f1": "Macro F1",
    "latency_ms": "Latency (ms)",
    "gflops": "GFLOPs",
    "parameters_m": "Parameters (M)",
}


def check_quantity(name: str, show: str, has_reference: bool = False) -> str | None:
    """What is wrong with the name, in a table of this kind."""
    kind, dot, what = name.partition(".")
    if show == "scores" and dot:
        if kind not in KINDS:
            return f"there is no kind of metric called {kind}. {suggestion(kind, KINDS)}"
        known = KINDS[kind]
        return None if known is None or what in known else f"there is no {name}. {suggestion(what, known)}"
    if show == "scores" and name == GAIN:
        return None if has_reference else "a gain needs `against`, the row to gain over. Add it."
    known = OF_A_CLASS if show == "classes" else SCORES
    return None if name in known else f"there is no metric {name}. {suggestion(name, known)}"


def title_of(name: str) -> str:
    kind, _, what = name.partition(".") if "." in name else ("", "", name)
    words = TITLES.get(what) or " ".join(TITLES.get(word, word) for word in what.split("_"))
    words = words[:1].upper() + words[1:]
    return {
        "train": f"{words}, training",
        "val": f"{words}, validation",
        "stage": f"{words} stage, validation",
    }.get(kind, words)
