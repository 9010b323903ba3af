"""The keys under which format 1 kept a study's runs."""

import hashlib
import inspect
from pathlib import Path
from typing import Any

from cellswarm.problem import Problem
from cellswarm.registry import load_method

_VERSION = "0.1.0"
# A key held the SHA-256 of the module that defined the method.
_MODULES = {
    "auto": "8a48ee0a6faa0e926117d91beaf7c67c20a0fdffc2b0cbd6736c47dd587d807e",
    "adaptive-cla-ec": "0781b857e5ebe3e4e54e84f6cf38babd7da8fec6665063ece276214345961a3e",
    "ccla-ec": "964b3e25876aa5b6fa0b776ddf8f13cd48ba5a8e7f05e801a757969cfe77b6a6",
    "cla-ec": "a3a700791d8d83bfcb43017c421023af1392aeb32abf3e41e206f7330b4faaa4",
    "correlated-cla-ec": "f0e85acd4a08bdc60220f6d0aa47701900e0766781b85573524572630a63d093",
    "gac": "c3c085b332c023498df75b2b73743559fa9c6f36e8886d3636cf3ece1ee219d5",
    "adaptive-la-pso": "3fe2f3d19cf8171226ad166a028d0a4b121006b600366c67752cd005e7f80032",
    "dpso": "79a8db8db8ea33b94e6a3372aa30b7c6d52f2d77203c1e32acb160d831499f89",
    "la-pso": "4ab86d846f5789daccf8dda1db77342bbaa59199f6352c182237256889b81d53",
    "pso": "5daceec525a68856d73aa6689d7a97b05f12bf279027fa9b412bc39f3b1b9a43",
}
_OBJECTIVE = "benchmark dimensions formula fit data instance format index python command pattern templates timeout ship"
_SETTINGS: Any = dict.fromkeys(
    ("sense", "shards", "constraints", "tolerance", "start", "noisy", "method", "files"), True
)
_SETTINGS["objective"] = {*_OBJECTIVE.split(), "registered", "external"}
_SETTINGS["variables"] = {"__all__": {"type", "low", "high", "log", "step", "choices", "size", "integrality", "bits"}}
_SETTINGS["stop"] = {"evaluations", "generations", "seconds", "target"}


def keys_of(problem: Problem) -> list[str]:
    """There are several candidates, since more of a job's files have a digest now."""
    job = problem.job
    stated = job.model_dump(exclude_defaults=True, exclude={"name", "seed"})
    if job.model_dump(exclude_defaults=True, include=_SETTINGS) != stated:
        return []
    code = _MODULES.get(job.method.name) or _sha256(
        Path(inspect.getfile(load_method(job.method.name).plan)).read_bytes()
    )
    digests = [(name, digest) for name, digest in problem.files.digests.items() if not name.startswith("the ")]
    settings = job.model_copy(update={"noisy": bool(job.noisy)}).model_dump_json(include=_SETTINGS)
    return [
        _sha256(repr((settings, dict(digests[:count]), _VERSION + code)).encode()) for count in range(len(digests) + 1)
    ]


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
