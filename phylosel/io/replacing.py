"""An output replaces only an earlier output of its own kind.

Reports are known by how they start. Trees and sequences look like anyone's, so they are marked with an extended
attribute that holds their digest, which an edit makes void. A file without the mark may only be written again as it is.
"""

import hashlib
import os
import re
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from phylosel.errors import InputError
from phylosel.io.output import check_writable, is_replaced, write_atomically

_MARK = "user.phylosel"
_HEAD = 1 << 16  # bytes


class Kind(Struct, frozen=True):
    name: str  # for messages, and in the mark
    start: bytes  # a pattern that every such file starts with
    is_distinctive: bool = True  # whether no other program's file starts so


RESULT = Kind("a result", rb'\{\s*"schema_version":\s*\d+,\s*"alignment":\s*\{\s*"taxa":')
CHECK = Kind("a check", rb'\{\s*"source":.*\s*"datatype":.*\s*"taxa":')
TABLE = Kind(
    "a table",
    rb"name\tscheme\tfrequency_mode\t|subset\tcharsets\tcolumns\t|kind\tmodel\tlnl\t|locus\tstatus\tmodel\tmessage\t",
)
SITES = Kind("a table of sites", rb"site\trate\tcategory")
PROFILES = Kind("a file of site profiles", rb"\d+ \d", is_distinctive=False)
PAGE = Kind("a page", rb"(?s)<!DOCTYPE html>.* - phylosel</title>")
JMODELTEST = Kind("a jmodeltest report", rb"phylosel \S+\nArguments = ")
TREE = Kind("a tree", rb"\(.*:\d(\d*\.\d{12}|[.\d]*e-)", is_distinctive=False)  # other programs round their lengths
SIMULATION = Kind("a simulated alignment", rb">", is_distinctive=False)
CHARSETS = Kind("a file of charsets", rb"#NEXUS\nbegin sets;\n", is_distinctive=False)
CONVERSION = Kind("a converted alignment", rb">|\d+ \d+\n|#NEXUS\n", is_distinctive=False)


class OutputFile(Struct, frozen=True):
    path: str
    kind: Kind
    force: bool = False  # replace any file but an input

    def check(self, inputs: Iterable[str]) -> None:
        """Refuse, before any work, all that can be refused without knowing the content."""
        check_writable(self.path, inputs)
        self.check_replaceable(None)

    def write(self, data: bytes | str) -> None:
        content = data.encode(errors="backslashreplace") if isinstance(data, str) else data
        self.check_replaceable(content)
        is_own = not self._is_at_stake() or self._has_mark()  # or else it may be the user's, with the same bytes
        write_atomically(self.path, content)
        if is_own and not self.kind.is_distinctive and is_replaced(self.path):
            with suppress(OSError, AttributeError):
                os.setxattr(self.path, _MARK, self._mark(hashlib.sha256(content).hexdigest()))

    def check_replaceable(self, content: bytes | None) -> None:
        """While the content is unknown, a file that might turn out to hold it passes."""
        if not self._is_at_stake():
            return
        with suppress(OSError), open(self.path, "rb") as file:
            if re.match(self.kind.start, file.read(_HEAD)):
                if self.kind.is_distinctive or content is None:
                    return
                if self._digest() == hashlib.sha256(content).hexdigest() or self._has_mark():
                    return
        raise InputError(
            f"{self.path}: this file exists, and is not known as {self.kind.name} that phylosel wrote. "
            "Choose another path for the output, or replace the file with --force."
        )

    def _is_at_stake(self) -> bool:
        return not self.force and is_replaced(self.path) and os.path.getsize(self.path) > 0

    def _digest(self) -> str:
        with open(self.path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()

    def _has_mark(self) -> bool:
        with suppress(OSError, AttributeError):  # not every system has extended attributes
            return os.getxattr(self.path, _MARK) == self._mark(self._digest())
        return False

    def _mark(self, digest: str) -> bytes:
        return f"{self.kind.name} {digest}".encode()
