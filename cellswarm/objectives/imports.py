"""Adds to a job's bundle the modules of the user's that its code imports."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path, PurePosixPath

from cellswarm.calling.bundle import SPARE_FOLDER, Bundle
from cellswarm.files.inputs import Files
from cellswarm.files.source_hash import file_digest, imports_in, is_installed, locate, module_files


def add_imports(bundle: Bundle, files: Files, source: str, setting: str, *, with_spares: bool) -> None:
    """`source` is a .py file of the bundle, or the name of a module. An installed module is only fingerprinted."""
    roots, names, packages = {bundle.home: PurePosixPath()}, [], []
    if source in bundle.files:
        roots = {bundle.files[source].origin.parent: PurePosixPath(source).parent} | roots
    else:
        names, packages = [source], [source.partition(".")[0]]
    for inside, file in bundle.files.items():
        if "/" not in inside:
            roots.setdefault(file.origin.parent, PurePosixPath())
        if inside == source or (inside in files.carried and inside.endswith(".py")):
            names += imports_in(file.content, ".".join(PurePosixPath(inside).parent.parts))
    for name, path in _found(names, roots, packages).items():
        depth = name.count(".") + (2 if path.name == "__init__.py" else 1)
        root, relative = path.parents[depth - 1], PurePosixPath(*path.parts[-depth:])
        if root in roots:
            inside = str(roots[root] / relative)
            if inside not in bundle.files:
                from_home = path.relative_to(bundle.home) if path.is_relative_to(bundle.home) else path
                bundle.add_file(files, str(from_home), inside, setting)
        elif with_spares and not is_installed(str(path)):
            bundle.add_file(files, str(path), f"{SPARE_FOLDER}/{name.partition('.')[0]}/{relative}", setting)
        else:
            files.digests[f"the module {name}"] = file_digest(str(path))


def note_imports(files: Files, script: Path) -> None:
    """Fingerprint what a script imports, where the script itself does not travel."""
    for path in _found(imports_in(script.read_bytes()), [script.resolve().parent], []).values():
        files.digests[str(path)] = file_digest(str(path))


def _found(names: Iterable[str], roots: Iterable[Path], packages: list[str]) -> dict[str, Path]:
    find = partial(locate, roots=list(map(str, roots)), packages=packages)
    return {name: Path(path) for name, path in module_files(names, find).items()}
