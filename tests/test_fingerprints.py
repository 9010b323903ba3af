"""An edit shows in a named part, and nothing else does."""

import json
import os
import subprocess
import sys

import pytest

from cellswarm.files.source_hash import imports_in

MAIN = """
import dataclasses, enum, functools, json, threading
import numpy as np
import config, model
from cellswarm.api.passed.fingerprint import fingerprints
from cellswarm.calling.function import Call

config.C = 10
LOCK, CALLS, WORDS = threading.Lock(), [], {"a", "b", "c"}
BUDGET = 100

class Mode(enum.Enum):
    FAST = 11

def logged(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments) + 12
    return wrapper

@functools.lru_cache
def sim(a):
    return a - 13

@dataclasses.dataclass
class Model:
    weight: float
    lock: object
    _c = 14

    @logged
    def loss(self, x, scale):
        # a remark
        import late
        with LOCK:
            CALLS.append(x)
        return sim(x) + config.C + model.loss(x) + self._c + len(WORDS) + np.pi + Mode.FAST.value + late.K

function = functools.partial(Model(15, threading.Lock()).loss, scale=16)
print(json.dumps(fingerprints(Call(function, (17,)))._asdict()))
"""
FILES = {
    "main.py": MAIN,
    "config.py": "C = 0",
    "model.py": "def loss(x):\n    from parts import physics\n    return physics.g(x)",
    "parts/__init__.py": "",
    "parts/physics.py": "from .deep import g  # a remark",
    "parts/deep.py": "def g(x):\n    return x - 18",
    "late.py": "K = 19",
}


def parts_of(folder, edits):
    (folder / "parts").mkdir(exist_ok=True)
    for name, text in FILES.items():
        for old, new in edits.items():
            text = text.replace(old, new)
        (folder / name).write_text(text)
    environment = os.environ | {"PYTHONHASHSEED": str(len(edits))}
    return json.loads(subprocess.check_output([sys.executable, "-B", "main.py"], cwd=folder, env=environment))


def test_each_edit_shows_in_its_own_part(tmp_path):
    before = parts_of(tmp_path, {})
    harmless = {"# a remark": "# another\n\n", "= 100": "= 200", "def sim(a):": 'def sim(a):\n    "Simulate."'}
    assert parts_of(tmp_path, harmless) == before
    after = parts_of(tmp_path, {str(number): str(number + 10) for number in range(10, 20)})
    changed = {kind: {name for name in before[kind] if after[kind][name] != before[kind][name]} for kind in before}
    functions, modules = (
        {"the function sim", "the function logged.wrapper"},
        {"the module parts.deep", "the module late"},
    )
    assert changed["code"] == functions | modules
    assert {"config.C", "Model._c", "args", "the objective's own data"} <= changed["data"]
    assert any(name.startswith("Mode.") for name in changed["data"])
    assert not {"CALLS", "WORDS", "LOCK"} & changed["data"]


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("import a, b.c as d  # import e", {"a", "b.c"}),
        ("def f():\n    from . import h", {"top.inner", "top.inner.h"}),
        ("from ..h import (\n    g,  # (first)\n    k as m,\n)", {"top.h", "top.h.g", "top.h.k"}),
        ("try: import a; from b \\\n import *\nexcept ImportError: pass", {"a", "b"}),
        ("if TYPE_CHECKING:\n    import a\n\n    import b\nimport c", {"c"}),
        ("m = importlib.import_module('a.b')\nimportant = 1", {"a.b"}),
    ],
)
def test_imports_are_found_without_running_them(source, names):
    assert set(imports_in(source.encode(), "top.inner")) == names
