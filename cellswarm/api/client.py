"""A client of `cellswarm serve`."""

import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic_core import to_json

from cellswarm.api.tokens import LOOPBACK, find_token
from cellswarm.errors import BadInput, RunError
from cellswarm.files.inputs import Files
from cellswarm.job import Job, read_job
from cellswarm.record.trials import holds_trials, table_of_known

DEFAULT_URL = "http://127.0.0.1:8000"
MAX_JOB_BYTES = 32 * 2**20  # with the files that it carries
ENDED = ("succeeded", "failed", "cancelled")
_RESTART_SECONDS = 60.0  # for which `wait` outlasts a server that is down
_TOO_LARGE = f"a server takes a job of at most {MAX_JOB_BYTES // 2**20} MiB, with its files unpacked"

Status = dict[str, Any]
JobRef = str | Mapping[str, Any]


class Unavailable(RunError):
    """The server cannot be reached, or cannot take the request now."""


class Client:
    """Answers are the HTTP API's JSON, as dicts. A job is named by its id, or by any status of it.

    `url` defaults to CELLSWARM_URL or port 8000 here; `token` to CELLSWARM_TOKEN or that of a local server. What the
    server refuses raises BadInput, and a server that is down or full raises RunError.
    """

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        self.url = url or os.environ.get("CELLSWARM_URL") or DEFAULT_URL
        try:
            base = httpx.URL(self.url)
        except httpx.InvalidURL as error:
            raise BadInput(str(error), "url") from None
        if base.scheme not in ("http", "https") or not base.host:
            raise BadInput(f"{self.url!r} is not like {DEFAULT_URL}", "url")
        token = (token or find_token(base.host, base.port or 80) or "").strip()
        self._http = httpx.Client(
            base_url=base,
            headers={b"Authorization": f"Bearer {token}".encode()} if token else None,
            timeout=httpx.Timeout(180, connect=10),
            verify=httpx.create_ssl_context(),  # it reads SSL_CERT_FILE, for a local server too
            trust_env=base.host not in LOOPBACK,  # a local server's token goes through no proxy
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def submit(self, job: Job | dict[str, Any] | str | os.PathLike[str], *, key: str | None = None) -> Status:
        """Send a job, or a job file, with the data that it names. Sent again under one `key`, it is the same job."""
        if isinstance(job, str | os.PathLike):
            whole = with_files(read_job(Path(job)), Path(job).parent)
        else:
            whole = with_files(Job.parse(job), Path.cwd())
        headers = {"Content-Type": b"application/json"} | ({"Idempotency-Key": key.encode()} if key else {})
        body = whole.model_dump_json(exclude_unset=True).encode()
        if len(body) > MAX_JOB_BYTES:
            raise BadInput(_TOO_LARGE)
        return dict(self._request("POST", "/jobs", content=body, headers=headers))

    def status(self, job: JobRef) -> Status:
        return dict(self._request("GET", _path(job)))

    def wait(self, job: JobRef, timeout: float | None = None, watch: Callable[[Status], None] | None = None) -> Status:
        """The job's status once it has ended, with its `result`; or TimeoutError. `watch` sees each one before."""
        began = answered = time.monotonic()
        patience = 0.25 if watch else 30.0
        while True:
            left = float("inf") if timeout is None else began + timeout - time.monotonic()
            try:
                status: Status = self._request("GET", _path(job), params={"wait": max(0, min(left, patience))})
            except Unavailable:
                if time.monotonic() - answered > _RESTART_SECONDS:
                    raise
                time.sleep(0.2)
            else:
                answered = time.monotonic()
                if status["state"] in ENDED:
                    return status
                if watch:
                    watch(status)
            if timeout is not None and time.monotonic() >= began + timeout:
                raise TimeoutError(f"the job has not ended within {timeout:g} s")

    def cancel(self, job: JobRef) -> Status:
        return dict(self._request("POST", _path(job, "/cancel")))

    def resume(self, job: JobRef, **changes: float | None) -> Status:
        """`changes` are `shards` or `workers`, and a later stop such as `evaluations=200_000`."""
        return dict(self._request("POST", _path(job, "/resume"), json=changes))

    def delete(self, job: JobRef) -> None:
        self._request("DELETE", _path(job))

    def jobs(self, state: str | None = None) -> Iterator[Status]:
        """Every job, the newest first, without its result."""
        return self._pages("/jobs", "jobs", {"limit": 200} | ({"state": state} if state else {}))

    def history(self, job: JobRef) -> list[dict[str, Any]]:
        return list(self._request("GET", _path(job, "/history")))

    def trials(self, job: JobRef) -> Iterator[dict[str, Any]]:
        """Every trial of a registered or an external objective, by id. They can be given as `known`."""
        return self._pages(_path(job, "/trials"), "trials", {"limit": 1000})

    def front(self, job: JobRef) -> dict[str, Any]:
        """Of a job with several objectives, as it now stands: its "objectives", "front" and "balanced"."""
        return dict(self._request("GET", _path(job, "/front")))

    def trials_csv(self, job: JobRef) -> Iterator[bytes]:
        """The same as a table, in pieces."""
        self.status(job)  # a refusal is raised here, in words
        try:
            with self._http.stream("GET", _path(job, "/trials"), params={"format": "csv"}) as response:
                yield from response.raise_for_status().iter_bytes()
        except httpx.HTTPError as error:
            raise Unavailable(f"cannot read the trials from {self.url}: {error}") from None

    def ask(self, job: JobRef, count: int | None = None, *, lease: float = 0) -> list[dict[str, Any]]:
        """Open trials of an external job, as {"id", "x"}. For `lease` seconds no one else is given them."""
        return list(self._request("POST", _path(job, "/ask"), json={"count": count, "lease": lease})["trials"])

    def tell(self, job: JobRef, trials: Iterable[Mapping[str, Any]]) -> Status:
        """Each trial is {"id", "fun"}, with `fun` None where it failed, and perhaps "constraints" and "outputs".

        "x" is what was really run; with it and no "id", a trial is added. `"amend": True` corrects an earlier tell.
        """
        body = to_json({"trials": [dict(trial) for trial in trials]}, fallback=lambda array: array.tolist())
        return dict(self._request("POST", _path(job, "/tell"), content=body))

    def _pages(self, path: str, key: str, query: dict[str, Any]) -> Iterator[dict[str, Any]]:
        while True:
            page = self._request("GET", path, params=query)
            yield from page[key]
            if page["next"] is None:
                return
            query["cursor"] = page["next"]

    def _request(self, method: str, path: str, **options: Any) -> Any:
        try:
            response = self._http.request(method, path, **options)
        except httpx.TransportError as error:
            raise Unavailable(f"cannot reach {self.url} ({error}); is `cellswarm serve` running?") from None
        answer = response.json() if response.content and "json" in response.headers.get("Content-Type", "") else None
        if response.status_code == 204 or (response.is_success and answer is not None):
            return answer
        refusal = answer if isinstance(answer, dict) else {}
        reason = refusal.get("reason") or f"{self.url} answered {response.status_code}: {response.text:.200}"
        if response.status_code == 401:
            raise BadInput(f"{self.url} refused the token; set CELLSWARM_TOKEN to that server's")
        if response.is_client_error and response.status_code != 429:
            raise BadInput(reason, refusal.get("field") or "")
        raise Unavailable(reason)


def with_files(job: Job, folder: Path) -> Job:
    """The job, carrying the data, the instance file and the known trials that it names."""
    named = {"objective.data": job.objective.data, "objective.instance": job.objective.instance, "known": job.known}
    for setting, name in named.items():
        if isinstance(name, str) and name not in job.files:
            if setting == "known" and holds_trials(folder / name):
                text = table_of_known(folder / name)
            else:
                text = Files({}, folder).read_text(name, setting, MAX_JOB_BYTES)
            job = job.model_copy(update={"files": job.files | {name: text}})
    return job


def _path(job: JobRef, tail: str = "") -> str:
    return f"/jobs/{quote(job if isinstance(job, str) else job['id'], safe='')}{tail}"
