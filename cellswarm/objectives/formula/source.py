"""A formula's text: parsed by Python's parser, never run by Python."""

import ast
import re
import warnings
from typing import NoReturn

from cellswarm.errors import BadInput

MAX_CHARACTERS = 200_000
# What Python cannot take as a name: a quoted one, `lambda`, and letters beyond ASCII, whose offsets it counts in bytes.
_AWKWARD_NAME = re.compile(r"`[^`]+`|\blambda\b|[^\W\x00-\x7f]")


class Source:
    def __init__(self, text: str, field: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise BadInput(f"it is longer than {MAX_CHARACTERS:,} characters", field)
        self.text, self.field = text.strip(), field
        # Each replacement keeps the length, so that the parser's offsets are those of the user's text.
        self._plain = _AWKWARD_NAME.sub(lambda name: "_" * len(name[0]), re.sub(r"\s", " ", self.text))
        self._plain = re.sub(r"""(["']).*?\1""", lambda string: f"'{'_' * (len(string[0]) - 2)}'", self._plain)

    def find(self, pattern: str) -> list[int]:
        return [match.start() for match in re.finditer(pattern, self._plain)]

    def parse(self, comma_at: int | None = None) -> ast.expr:
        """`comma_at` is the offset of an `=` that parts two formulas; they come back as a tuple."""
        plain = self._plain if comma_at is None else f"{self._plain[:comma_at]},{self._plain[comma_at + 1 :]}"
        if not plain:
            raise BadInput("it is empty", self.field)
        if strays := self.find(r"[^ -~]|#"):
            self.refuse_at(strays[0], f"{self.text[strays[0]]!r} has no meaning in a formula")
        try:
            with warnings.catch_warnings(action="ignore"):
                return ast.parse(plain, mode="eval").body
        except SyntaxError as error:
            self.refuse_at((error.offset or len(plain)) - 1, error.msg)
        except (RecursionError, MemoryError):
            raise self.too_deep() from None

    def too_deep(self) -> BadInput:
        reason = "it is nested too deeply, or has over 2,000 terms in a row; use sum(... for ...), or group the terms"
        return BadInput(reason, self.field)

    def written(self, node: ast.expr) -> str:
        return self.text[node.col_offset : node.end_col_offset]

    def name(self, node: ast.Name) -> str:
        return self.written(node).strip("`")

    def names(self, tree: ast.AST) -> list[ast.Name]:
        """Those that stand for values, in the order written."""
        called = {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
        names = [node for node in ast.walk(tree) if isinstance(node, ast.Name) and node not in called]
        return sorted(names, key=lambda node: node.col_offset)

    def free_names(self, tree: ast.AST) -> list[ast.Name]:
        """Those that the formula's own loops do not bind."""
        names = self.names(tree)
        bound = {self.name(name) for name in names if isinstance(name.ctx, ast.Store)}
        return [name for name in names if self.name(name) not in bound]

    def refuse(self, node: ast.expr, reason: str) -> NoReturn:
        self.refuse_at(node.col_offset, reason)

    def refuse_at(self, offset: int, reason: str) -> NoReturn:
        offset = max(0, min(offset, len(self.text) - 1))
        line, column = self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)
        place = f"line {line}, column {column}" if "\n" in self.text else f"column {column}"
        raise BadInput(f"{reason} (at {place}: {self.text[offset : offset + 25]!r})", self.field) from None
