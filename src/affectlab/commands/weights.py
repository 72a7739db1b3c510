import os
from collections.abc import Mapping
from typing import Any

from affectlab.config.keys import Overrides
from affectlab.config.recipes import load_recipe
from affectlab.config.spaces import load_space
from affectlab.imports import call
from affectlab.places import Places
from affectlab.progress import say


def weights(
    recipe: str | os.PathLike[str],
    *overrides: Overrides,
    space: str | os.PathLike[str] | Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Copies the pretrained weights of a recipe, and of all that `space` may try, to storage. It reads no data."""
    chosen, places = load_recipe(recipe, overrides), Places.from_environment()
    variations = [{}] if space is None else [{}, *load_space(space, chosen.config).extremes()]
    recipes = [chosen.with_values({k: v for k, v in values.items() if "*" not in k}) for values in variations]
    say("Building the model")  # which may mean a download
    staged = call("affectlab.engine.staging:stage_weights", places, recipes)
    files = [{"name": name, "path": str(file), "bytes": file.info().size} for name, file in staged.items()]
    return {"recipe": chosen.name, "folder": str(places.weights), "weights": files}
