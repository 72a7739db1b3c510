"""The commands about music, and their views."""

from typing import Annotated, Any

from typer import Argument, Option

import affectlab
from affectlab.cli.arguments import Json, Model, Verbose, app
from affectlab.cli.running import run
from affectlab.errors import InputError

NAMED = ("video=", "image=", "start=", "end=", "video_offset=")
MOST_CLASSES_SHOWN = 8


@app.command()
def match(
    model: Model,
    what: Annotated[
        list[str], Argument(metavar="video=FILE MUSIC_FOLDER", help="With start=S and end=S for a part of the video.")
    ],
    top: Annotated[int, Option(min=1, help="How many pieces to show. --json lists them all.")] = 10,
    picture_only: Annotated[bool, Option("--picture-only", help="Leave the video's own sound out.")] = False,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Rank a folder of music by how well its emotion fits a video's."""

    def call() -> object:
        given: dict[str, Any] = dict(one.split("=", 1) for one in what if one.startswith(NAMED))
        if len(folders := [one for one in what if not one.startswith(NAMED)]) != 1:
            raise InputError("Give a video and a folder of music, as in video=holiday.mp4 songs/.")
        return affectlab.match(model, folders[0], picture_only=picture_only, **given)

    run("match", json, call, view=lambda result: _show_match(result, top))


@app.command()
def guqin(
    table: Annotated[str, Argument(help="One row for each note: time, pitch, glissando, compound and timbre.")],
    window: Annotated[float, Option(help="Seconds.")] = 10.0,
    out: Annotated[str | None, Option(metavar="FILE", help="Draw the curves to a .png, .pdf or .svg.")] = None,
    json: Json = False,
    verbose: Verbose = False,
) -> None:
    """Follow six features through a piece of guqin music."""
    run("guqin", json, lambda: affectlab.guqin(table, window, out), view=_show_guqin)


def _show_match(result: dict[str, Any], top: int) -> None:
    from affectlab.cli.layout import line, notes, table

    video, ranking = result["video"], result["ranking"]
    strongest = sorted(video["profile"], key=lambda name: -video["profile"][name] - ranking[0]["profile"][name])
    names = [name for name in video["profile"] if name in strongest[:MOST_CLASSES_SHOWN]]

    def row(title: str, one: dict[str, Any]) -> list[Any]:
        return [title, one.get("similarity"), one.get("label"), *(round(one["profile"][name], 3) for name in names)]

    line(f"Music for {video['path']}, from its {' and '.join(video['sides'])}", "bold")
    titles = (one["path"].removeprefix(f"{result['music']}/") for one in ranking)
    rows = [row(f"{rank}. {title}", one) for rank, title, one in zip(range(1, top + 1), titles, ranking, strict=False)]
    table(["", "similarity", "emotion", *names], [row("the video", video), *rows])
    if len(ranking) > top:
        line(f"{len(ranking) - top:,} more, which --top and --json list")
    notes(result)
    line(f"The model's protocol: {result['protocol']}")


def _show_guqin(result: dict[str, Any]) -> None:
    from affectlab.cli.layout import line, next_step, notes, table

    line(f"{result['path']}: {result['notes']:,} notes in {len(result['windows']):,} windows", "bold")
    table(["feature", "variation (SD, on a scale of 0 to 1)"], result["variation"].items())
    notes(result)
    if result["figure"]:
        line(f"Figure: {result['figure']}")
    else:
        next_step("guqin", result["path"], "--out", "guqin.png")
