"""Each page's examples, word for word, outside the checkout."""

import os
import re
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RUN_BY_THEIR_OWN_TESTS = {"adding-a-method.md", "studies.md"}


def commands(page):
    """Blocks that install, or that serve until Ctrl-C, are left out."""
    pattern = r"(?:this as `([\w.]+)`:\n\n)?^```(\w+)\n(.*?)^```"
    for saved_as, language, block in re.findall(pattern, page.read_text(), re.MULTILINE | re.DOTALL):
        if saved_as:
            yield f"cat >{saved_as} <<'END'\n{block}END\n"
        elif language == "sh" and "pip install" not in block and block != "cellswarm serve\n":
            yield block
        elif language == "python":
            yield f"python <<'END'\n{block}END\n"
        elif language == "toml" and "[objective]" in block:
            yield f"cat >job.toml <<'END'\n{block}END\ncellswarm run job.toml\n"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if page.name not in RUN_BY_THEIR_OWN_TESTS and any(commands(page))],
    ids=lambda p: p.name,
)
def test_examples_run(page, tmp_path):
    # The examples use port 8000, which another program or test may hold.
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    script = "".join(commands(page)).replace(":8000", f":{port}")
    script = script.replace("cellswarm serve", f"cellswarm serve --port {port}")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    environment = os.environ | {"CELLSWARM_DATA": str(tmp_path / "data"), "XDG_DATA_HOME": str(tmp_path / "home")}
    environment["CELLSWARM_URL"] = f"http://127.0.0.1:{port}"
    script = f"trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT\n{script}"
    with (tmp_path / "log").open("w") as log:
        options = {"cwd": tmp_path, "env": environment, "stdout": log, "stderr": log, "start_new_session": True}
        shell = subprocess.Popen(["bash", "-exc", script], **options)
    try:
        assert shell.wait(240) == 0, (tmp_path / "log").read_text()[-3000:]
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings], anchor
