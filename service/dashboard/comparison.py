"""Several jobs side by side: which is which, and which won."""

from contextlib import suppress
from string import ascii_uppercase
from typing import Annotated, Any

from fastapi import Depends, Query, Response

from cellswarm.pictures import progress, style, view
from cellswarm.pictures.scene import Scene
from service.auth import guarded_router
from service.dashboard.folders import Seen, Stated, scene_in, stated_in, unless_seen
from service.errors import NotFound
from service.models import Summary
from service.routes import AllJobs

router = guarded_router(prefix="/dashboard", include_in_schema=False)
MOST_COMPARED = 50


async def _summaries(id: Annotated[list[str], Query(max_length=MOST_COMPARED)], jobs: AllJobs) -> list[Summary]:
    """A job that was deleted is left out."""
    found = []
    for one in dict.fromkeys(id):
        with suppress(NotFound):
            found.append(jobs.summary(jobs.store.get(one)))
    return found


@router.get("/comparison")
def comparison(summaries: Annotated[list[Summary], Depends(_summaries)], jobs: AllJobs, seen: Seen = "") -> Response:
    folders = [jobs.config.folder(job.id) for job in summaries]

    def content() -> str:
        scenes, stated = list(map(scene_in, folders)), list(map(stated_in, folders))
        labels, colours = _labels(summaries, stated), list(map(style.series_colour, range(len(summaries))))
        runs = zip(labels, colours, scenes, strict=True)
        picture = progress.comparison([(name, colour, scene) for name, colour, scene in runs if scene])
        one_problem = len({job.problem for job in stated if job}) == 1
        one_problem &= len({scene.sign for scene in scenes if scene}) <= 1
        places = _places(summaries, scenes) if one_problem else [None] * len(summaries)
        rows = [
            job.model_dump(mode="json")
            | {"letter": _letter(index), "colour": colours[index], "place": places[index]}
            | _search(stated[index])
            for index, job in enumerate(summaries)
        ]
        return view.as_json({"comparison": picture} if picture else {}, [], jobs=rows, one_problem=one_problem)

    return unless_seen(folders, summaries, seen, content)


def _search(stated: Stated | None) -> dict[str, Any]:
    return {"method": stated.method, "seed": str(stated.seed)} if stated else {"seed": ""}


def _letter(index: int) -> str:
    """A to Z, then A2 and on. A number would look like a place."""
    rounds, letter = divmod(index, len(ascii_uppercase))
    return ascii_uppercase[letter] + (str(rounds + 1) if rounds else "")


def _labels(summaries: list[Summary], stated: list[Stated | None]) -> list[str]:
    """Each job's letter, and the first of name, method and seed that it takes to tell the jobs apart."""
    columns = [
        [job.name or job.method for job in summaries],
        [job.method if job else "" for job in stated],
        [f"seed {job.seed}" if job else "" for job in stated],
    ]
    labels: list[list[str]] = [[] for _ in summaries]
    for column in columns:
        if len(set(column)) > 1 and len(set(map(tuple, labels))) < len(labels):
            labels = [label if part in label else [*label, part] for label, part in zip(labels, column, strict=True)]
    return [f"{_letter(index)}: {' · '.join(label) or columns[0][index]}" for index, label in enumerate(labels)]


def _places(summaries: list[Summary], scenes: list[Scene | None]) -> list[int | None]:
    """Equal values share a place. A job without a feasible value has none, nor has one with a front."""
    sign = next((scene.sign for scene in scenes if scene), 1.0)
    reached = [job.progress for job in summaries]
    losses = [sign * job.fun if job.feasible and isinstance(job.fun, float) else None for job in reached]
    ranked = sorted(loss for loss in losses if loss is not None)
    return [None if loss is None else ranked.index(loss) + 1 for loss in losses]
