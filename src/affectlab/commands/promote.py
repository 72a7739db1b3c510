from typing import Any

from affectlab.places import Places
from affectlab.tracking import registry
from affectlab.tracking.connection import connected
from affectlab.tracking.mirror import sync
from affectlab.tracking.runs import RUN_ID, open_run


def promote(run: str, name: str, force: bool = False) -> dict[str, Any]:
    """Makes a run's model the champion of `name`. `run` may also be NAME@candidate, or NAME@3 to go back."""
    registry.check_name(name)
    places = Places.from_environment()
    run_id = run if RUN_ID.fullmatch(run) or "@" not in run else registry.open_model(places, run).run_id
    holder = registry.model_run(places, open_run(places, run_id))
    with connected(places) as client:
        return registry.promote(client, places, holder, sync(client, places, holder)["run_id"], name, force)
