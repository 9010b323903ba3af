"""`python = "model.py:loss"`: a function in a user's file."""

from cellswarm.calling.bundle import Bundle
from cellswarm.calling.script import SETTING, Script
from cellswarm.errors import BadInput
from cellswarm.files.inputs import Files
from cellswarm.job import Job
from cellswarm.objectives.forms import Named
from cellswarm.objectives.imports import add_imports
from cellswarm.objectives.user_code import UserCode
from cellswarm.space import Space

PASSED_IN = "<function>"  # what a job says of a function that was passed to minimize or maximize


def build(job: Job, files: Files) -> UserCode:
    """Runs none of the user's code: that is loaded where it is evaluated."""
    settings = job.objective
    assert settings.python is not None and files.folder is not None
    if settings.python == PASSED_IN:
        raise BadInput("this run's function was passed in Python; to resume it, repeat that call with the same `out`")
    source, _, function = settings.python.rpartition(":")
    if not source or not function:
        raise BadInput(f'write "FILE.py:FUNCTION" or "MODULE:FUNCTION", not {settings.python!r}', SETTING)
    bundle, as_file = Bundle(files.folder), f"{source}.py"
    if as_file in files.carried or (source.isidentifier() and (files.folder / as_file).is_file()):
        source = as_file
    if source.endswith(".py"):
        source = bundle.add(files, source, SETTING)
        _check_syntax(source, bundle)
    for name in (*(settings.ship or ()), *files.carried):
        bundle.add(files, name, "objective.ship")
    add_imports(bundle, files, source, SETTING, with_spares=True)
    return UserCode(
        task=Script(bundle, source, function),
        form=Named(Space(job.variables)),
        timeout=settings.timeout,
        may_move=settings.timeout is not None,
    )


def _check_syntax(source: str, bundle: Bundle) -> None:
    if source not in bundle.files:
        raise BadInput(f"{source!r} is a folder", SETTING)
    try:
        compile(bundle.files[source].content, source, "exec", dont_inherit=True)
    except (SyntaxError, ValueError) as error:
        raise BadInput(str(error), SETTING) from None
