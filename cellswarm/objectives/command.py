"""`command = ["./sim", "--dt", "{dt}"]`: an external program."""

import os
import re
import shutil
from pathlib import Path

import numpy as np

from cellswarm.calling.bundle import Bundle, is_file
from cellswarm.calling.command.placeholders import placeholders, words
from cellswarm.calling.command.program import Program
from cellswarm.calling.command.reading import Output
from cellswarm.calling.pickling import pickled
from cellswarm.errors import BadInput, unknown
from cellswarm.files.inputs import Files
from cellswarm.job import Job
from cellswarm.objectives.forms import Named
from cellswarm.objectives.formula.constraints import tied_by_equalities
from cellswarm.objectives.formula.outputs import OutputFormulas
from cellswarm.objectives.imports import add_imports
from cellswarm.objectives.named_files import SCRIPT_SUFFIXES, note_named_files
from cellswarm.objectives.user_code import UserCode
from cellswarm.space import Space

_SETTING = "objective.command"
_PACKING_SECONDS = 60.0  # for a call's folder, after the call's own time
_PLAIN_WORD = re.compile(r"\w[\w.+-]*", re.ASCII)


def build(job: Job, files: Files) -> UserCode:
    settings, space = job.objective, Space(job.variables)
    assert settings.command is not None and files.folder is not None
    bundle, templates = Bundle(files.folder), {}
    for name in settings.templates or ():
        inside = bundle.add(files, name, "objective.templates")
        if inside not in bundle.files:
            raise BadInput(f"{name!r} is a folder; list its files", "objective.templates")
        templates[inside] = bundle.files[inside].content.decode(errors="surrogateescape")
    for name in (*(settings.ship or ()), *files.carried):
        bundle.add(files, name, "objective.ship")
    command, code = _with_files(settings.command, bundle, files)
    for script in code.values():
        if script.endswith(".py"):
            add_imports(bundle, files, script, _SETTING, with_spares=False)
    note_named_files(files, command, list(templates.values()), program_travels=0 in code)
    _check_placeholders([*command, *templates.values()], space, job)
    pattern = None if settings.pattern is None else _pattern(settings.pattern, "objective.pattern")
    own_timeout = settings.timeout if settings.keep else None
    program = Program(
        *(bundle, command, code, templates, pattern, _outputs(job)),
        has_value_formula=settings.value is not None,
        keeps_folder=settings.keep is not None,
        timeout=own_timeout,
        conditional=frozenset(space.conditions),
    )
    timeout = own_timeout + _PACKING_SECONDS if own_timeout else settings.timeout
    return UserCode(task=pickled(program), form=Named(space), timeout=timeout, is_function=False, may_move=True)


def _outputs(job: Job) -> dict[str, Output]:
    outputs = {}
    for name, output in (job.objective.outputs or {}).items():
        setting = f"objective.outputs.{name}"
        if name in job.variables:
            raise BadInput("a variable has that name too, so a formula could not tell them apart", setting)
        if output.file is not None and (Path(output.file).is_absolute() or ".." in Path(output.file).parts):
            raise BadInput("its file must lie in the call's own folder, or calls would read each other's", setting)
        outputs[name] = Output(_pattern(output.pattern, setting), output.file)
    return outputs


def require_plain_choices(job: Job) -> None:
    """For variables that come from a request: their text must not become an option, a path or part of a script."""
    for name, variable in job.variables.items():
        for choice in variable.offered or ():
            if isinstance(choice, str) and not _PLAIN_WORD.fullmatch(choice):
                reason = f"a choice for this command must be one word of letters, digits and ._+-, not {choice!r:.60}"
                raise BadInput(reason, f"variables.{name}")


def _with_files(command: list[str], bundle: Bundle, files: Files) -> tuple[list[str], dict[int, str]]:
    """Ship the files that the command names. Returns it as it reads in a call's folder, and `Program.code`."""
    command, code = list(command), {}
    for index, text in enumerate(command):
        option, name = text.split("=", 1) if re.match(r"--?[\w-]+=", text) else ("", text)
        on_path = index == 0 and "/" not in name and shutil.which(name)
        if on_path or Path(name).is_absolute() or not (name in files.carried or is_file(bundle.home / name)):
            continue
        inside = bundle.add(files, name, _SETTING)
        if ".." in Path(name).parts:
            command[index] = f"{option}=./{inside}" if option else f"./{inside}"
        if index == 0 or (not option and Path(name).suffix.lower() in SCRIPT_SUFFIXES):
            code[index] = inside
    program = command[0]
    if 0 in code and not bundle.files[code[0]].executable:
        raise BadInput(f"{program!r} is not executable; use chmod +x, or name its interpreter first", _SETTING)
    if 0 not in code and os.sep in program and not Path(program).is_absolute() and not any(placeholders(program)):
        raise BadInput(f"cannot find the program {program!r} in {bundle.home}", _SETTING)
    return command, code


def _check_placeholders(texts: list[str], space: Space, job: Job) -> None:
    """A script may have its own braces. They are taken for a slip if they stand alone, or a variable is unused."""
    found = [match for text in texts for match in placeholders(text)]
    of_variables = [match for match in found if match["name"] in space.places]
    for match in of_variables:
        _check_use(match, space)
    unused = _first_unused(of_variables, space, job)
    for match in found:
        name = match["name"]
        is_scripts_own = match.string.endswith("$", 0, match.start()) or (not unused and re.search(r"\s", match.string))
        if name not in space.places and not is_scripts_own:
            reason = f"{unknown('variable', name, space.places)} (for the text {{{name}}} itself, double its braces)"
            raise BadInput(reason, _SETTING)
    if unused:
        advice = f"write {{{unused}}} in an argument, or in a file that `templates` lists"
        raise BadInput(f"the command never gets the variable {unused!r}; {advice}", _SETTING)


def _first_unused(matches: list[re.Match[str]], space: Space, job: Job) -> str | None:
    """A searched variable that cannot affect the answer. One that an equality ties to the others does."""
    used = np.zeros(space.size, bool)
    for name in OutputFormulas(job, space).variables | space.deciding:
        used[space.places[name].span] = True
    for match in matches:
        place = space.places[match["name"]]
        elements = used[place.first : place.first + place.size]
        elements[int(match["index"]) if match["index"] else slice(None)] = True
    for place in (*space.orderings, *space.shares):
        used[place.span] = used[place.span].any()
    if not used[space.free].all():
        used = tied_by_equalities(job.constraints, space, used)
    unused = space.free[~used[space.free]]
    return space.name_of(int(unused[0])) if len(unused) else None


def _check_use(match: re.Match[str], space: Space) -> None:
    name = match["name"]
    place = space.places[name]
    if match["index"] and (not place.vector or int(match["index"]) >= place.size):
        raise BadInput(f"{match[0]}: {name} has no such element", _SETTING)
    for value in place.variable.offered or [0 if place.whole else 0.0]:
        try:
            words(match, {name: [value] * place.size if match["index"] else value})
        except (TypeError, ValueError):
            raise BadInput(f"{match[0]}: that format does not suit the value {value!r}", _SETTING) from None


def _pattern(pattern: str, setting: str) -> re.Pattern[str]:
    try:
        compiled = re.compile(pattern, re.MULTILINE)
    except re.error as error:
        raise BadInput(f"not a regular expression: {error}", setting) from None
    if compiled.groups > 1:
        raise BadInput("it needs one group, around the number; write the others as (?:…)", setting)
    return compiled
