"""What the form for a new job needs: its choices, its job as TOML and back, and the text of a file."""

import asyncio
from typing import Any

import tomlkit
from fastapi import Request, Response
from pydantic_core import to_json

from cellswarm.api.client import MAX_JOB_BYTES
from cellswarm.errors import BadInput
from cellswarm.files.settings_file import parse_settings
from service.auth import guarded_router
from service.routes import AllJobs

router = guarded_router(prefix="/dashboard", include_in_schema=False)


@router.get("/offer")
async def offer(jobs: AllJobs) -> dict[str, Any]:
    """The schema of a job, and the objectives and methods that this server has."""
    return dict(await jobs.in_checker("offer"))


@router.post("/text", max_body_size=MAX_JOB_BYTES)
async def text_of_file(request: Request, jobs: AllJobs, name: str) -> Response:
    """The body is a file, which may be packed or a workbook. The answer is the text that a job carries for it."""
    return Response(await jobs.in_checker("text_of_file", await request.body(), name), media_type="text/plain")


@router.post("/from-toml")
async def from_toml(request: Request) -> Response:
    settings = await asyncio.to_thread(_settings, await request.body(), is_toml=True)
    return Response(to_json(settings, inf_nan_mode="strings"), media_type="application/json")


@router.post("/to-toml")
async def to_toml(request: Request) -> Response:
    return Response(await asyncio.to_thread(_as_toml, await request.body()), media_type="text/plain")


def _settings(body: bytes, *, is_toml: bool) -> Any:
    try:
        return parse_settings(body, is_toml=is_toml)
    except ValueError as error:
        raise BadInput(f"this is not valid {'TOML' if is_toml else 'JSON'}: {error}") from None


def _as_toml(body: bytes) -> str:
    """As job files are usually written: plain keys first, then tables, with a line for each variable."""
    settings = _settings(body, is_toml=False)
    if not isinstance(settings, dict):
        raise BadInput("a job is a table of settings")
    tables = {name: value for name, value in settings.items() if isinstance(value, dict)}
    document = {name: _inline(value) for name, value in settings.items() if name not in tables and value is not None}
    for name, table in tables.items():
        document[name] = {key: _inline(value) for key, value in table.items() if value is not None}
    return tomlkit.dumps(document)


def _inline(value: Any) -> Any:
    if value is None:
        raise BadInput("TOML has no null, so this job can be edited only in the form")
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: _inline(part) for key, part in value.items() if part is not None})
        return table
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(_inline, value))
        return array
    return value
