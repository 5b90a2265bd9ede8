"""The syntax of NEXUS, which Newick shares: comments, quotes, commands and blocks."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from phylosel.errors import InputError
from phylosel.io.text import excerpt

QUOTED = r"'(?:[^'\n]++|'')*+'" + r'|"[^"\n]*+"'
DATATYPES = {"auto": "auto", "protein": "protein", "standard": "morphology", "restriction": "binary"} | dict.fromkeys(
    ("dna", "rna", "nucleotide"), "dna"
)

_SPECIAL = re.compile(r"""[\[;'"]""")
_BRACKET = re.compile(r"[\[\]]")
_QUOTED = re.compile(QUOTED)
_TOKEN = re.compile(rf"{QUOTED}|[=,:()]|[^\s=,:()]+")
_REMARKS = re.compile(r"(?:\s*+#(?:\s?nexus|.*+))*+", re.I)  # scripts write # lines between the commands
_KEYWORD = re.compile(rf"{_REMARKS.pattern}\s*+(\w*)", re.I)


class Statement(NamedTuple):
    text: str  # up to the semicolon, with comments blanked and their line breaks kept
    line: int  # where `text` starts
    closed: bool  # false if the file ends before the semicolon


class Command(NamedTuple):
    block: str  # lower case; "" outside any block
    name: str  # lower case
    text: str  # what follows the name
    line: int
    closed: bool

    def tokens(self) -> list[str]:
        return split_tokens(self.text)

    def settings(self) -> dict[str, str]:
        """The `key=value` pairs by lower-case key; a key on its own has the value "yes"."""
        words, settings = self.tokens()[::-1], {}
        while words:
            key, value = words.pop().lower(), "yes"
            if len(words) > 1 and words[-1] == "=":
                _, value = words.pop(), unquote(words.pop())
            settings[key] = value
        return settings


def split_tokens(text: str) -> list[str]:
    """Words, still quoted, and the marks = , : ( ). Ranges such as 1-300\\3 stay whole."""
    return _TOKEN.findall(text)


def unquote(token: str) -> str:
    if not _QUOTED.fullmatch(token):
        return token
    return token[1:-1].replace("''", "'") if token[0] == "'" else token[1:-1]


def taxon_key(name: str) -> str:
    """NEXUS ignores case, and takes an underscore for a space."""
    return name.lower().replace(" ", "_")


def whole_number(settings: dict[str, str], key: str) -> int:
    """A setting such as NTAX; 0 if it is absent."""
    value = settings.get(key, "0")
    if not re.fullmatch(r"[0-9]{1,18}", value):
        raise InputError(f"{key.upper()} must be a whole number, not {excerpt(value)}. Correct it.")
    return int(value)


def commands(text: str) -> Iterator[Command]:
    """Every command of a NEXUS file but BEGIN and END."""
    block = ""
    for body, line, closed in statements(text, remarks=True):
        keyword = _KEYWORD.match(body)
        assert keyword
        name, rest = keyword[1].lower(), body[keyword.end() :]
        if name == "begin":
            block = rest.strip().lower()
        elif name in ("end", "endblock"):
            block = ""
        else:
            yield Command(block, name, rest, line + keyword[0].count("\n"), closed)


def statements(text: str, *, remarks: bool = False) -> Iterator[Statement]:
    """Split at the semicolons that stand outside comments, quotes and, if it may have them, `remarks`."""
    parts: list[str] = []
    start, position, line = 0, _after_remarks(text, 0) if remarks else 0, 1
    while found := _SPECIAL.search(text, position):
        at, position = found.span()
        if found[0] == "[":
            position = _comment_end(text, at)
            parts += text[start:at], "\n" * text.count("\n", at, position) or " "
            start = position
        elif found[0] == ";":
            body = "".join([*parts, text[start:at]])
            yield Statement(body, line, True)
            parts, start, line = [], position, line + body.count("\n")
            position = _after_remarks(text, position) if remarks else position
        # A quote inside a word, as in O'Brien or 5'UTR, opens nothing.
        elif (at == 0 or text[at - 1].isspace() or text[at - 1] in "(),=:;]") and (quoted := _QUOTED.match(text, at)):
            position = quoted.end()
    if (body := "".join([*parts, text[start:]])).strip():
        yield Statement(body, line, False)


def _after_remarks(text: str, position: int) -> int:
    found = _REMARKS.match(text, position)
    return found.end() if found else position


def _comment_end(text: str, start: int) -> int:
    depth = 0
    for bracket in _BRACKET.finditer(text, start):
        depth += 1 if bracket[0] == "[" else -1
        if not depth:
            return bracket.end()
    line = text.count("\n", 0, start) + 1
    raise InputError(f"line {line}: the comment that opens with '[' is never closed. Add the ']'.")
