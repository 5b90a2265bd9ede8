"""The files of an exported command: where its input is, whether that needs converting, and where its outputs go."""

import hashlib
import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import PurePath
from typing import Any

from msgspec import Struct

from phylosel.data.ascertainment import could_be_constant
from phylosel.errors import InputError
from phylosel.io.alignment import read_alignment
from phylosel.io.by_products import OUTPUT_FOLDER
from phylosel.io.text import read_text
from phylosel.results.selection import AlignmentInfo, Run
lazy from phylosel.io.active import restricts
lazy from phylosel.io.partitions import nexus_commands

_PLACEHOLDER = "ALIGNMENT"
_SUFFIXES = {"fasta": ".fasta", "phylip": ".phy"}

# Programs differ in what else they allow, and in what they silently do with it.
_SAFE_NAME = re.compile(r"[\w.|/-]{1,90}", re.A)
_SYMBOLS = {"dna": b"ACGTURYSWKMBDHVN-?", "protein": b"ARNDCQEGHILKMFPSTWYVBZX-?"}
_EMPTY_SEQUENCE = {"fasta": rb"\n[-?NXnx\s]++(?:>|\Z)", "phylip": rb"\n[^\s?-]\S*+ [-?NXnx \r]++(?:\n|\Z)"}
_STREAM = re.compile(r"standard input|/dev/stdin|/(dev|proc/\w+)/fd/\d+")
_LONGEST_STEM = 40


class Source(Struct, frozen=True, dict=True):
    """The alignment behind a result."""

    info: AlignmentInfo
    run: Run

    @property
    def is_file(self) -> bool:
        """Whether it had a path that can be read again, unlike a pipe or an object in memory."""
        if self.run.input == "alignment":  # what an object in memory is called
            return os.path.isfile(self.find(self.run.input))
        return not _STREAM.fullmatch(self.run.input)

    @property
    def path(self) -> str:
        return self.find(self.run.input) if self.is_file else _PLACEHOLDER

    @property
    def notes(self) -> list[str]:
        return [] if self.is_file else [f"The alignment came from no file. Save it, and put its path for {self.path}."]

    @property
    def sites(self) -> int:
        """Without those that --constant-sites only counted."""
        return self.info.sites - sum(self.run.options.constant_counts)

    @cached_property
    def has_only_variable_sites(self) -> bool:
        """False too where the file cannot be looked at."""
        with suppress(InputError):
            if self.is_file and os.path.isfile(self.path):
                return not could_be_constant(read_alignment(self.path, **self._reading)).any()
        return False

    def find(self, path: str) -> str:
        """A path that was given to the run, as it is reached from the working directory."""
        original = os.path.join(self.run.directory, path)
        if os.path.exists(original) and os.path.realpath(original) != os.path.realpath(path):
            return original
        return os.path.join(os.curdir, path) if path.startswith("-") else path

    def prefix(self, analysis: object) -> str:
        """What the paths of an analysis's files start with.

        The digest keeps namesakes apart, and keeps a program from resuming the run of another model or other data.
        """
        stem = re.sub(r"\W", "_", PurePath(self.run.input).stem, flags=re.A)[:_LONGEST_STEM]
        identity = self.run.input, self.run.input_hash, self.run.options.constant_counts, analysis
        return f"{OUTPUT_FOLDER}/{stem}-{hashlib.sha256(ascii(identity).encode()).hexdigest()[:8]}"

    def input(
        self, prefix: str, flags: Sequence[str], format: str = "fasta", *, must_copy: bool = False
    ) -> tuple[str, list[str]]:
        """The file to give a program: the user's own if that is safe, or a copy and the command that writes it."""
        is_safe = (
            self.info.datatype in _SYMBOLS
            and self.run.options.dots == "auto"
            and all(map(_SAFE_NAME.fullmatch, self.info.names))
        )
        if not must_copy and is_safe and (not self.is_file or self._is_plain()):
            return self.path, []
        path = prefix + _SUFFIXES[format]
        return path, [self._conversion(*flags, "--to", format, "--out", path)]

    def restriction_flags(self, partitions: str) -> list[str]:
        """For `phylosel convert`, if that file or text of partitions may delete sequences or weight columns."""
        text = partitions
        if "\n" not in partitions:
            text = read_text(partitions)[0] if os.path.isfile(partitions := self.find(partitions)) else ""
        return ["--partitions", partitions] if restricts(nexus_commands(text)) else []

    def block_note(self, flags: Sequence[str]) -> str:
        """The user's own NEXUS file will not do: MrBayes would pass over its default EXSET, for one."""
        data = self._conversion(*flags, "--to", "nexus")
        return f"Put this block after the data that `{data}` prints, or export the whole file with --with-data."

    def _conversion(self, *flags: str) -> str:
        given = self._reading | ({"code": str(self.run.options.code)} if self.run.options.code != 1 else {})
        if any(flag.endswith("-columns") for flag in flags):  # those say what the data are
            given = {name: value for name, value in given.items() if name not in ("datatype", "code")}
        options = [word for name, value in given.items() if value != "auto" for word in (f"--{name}", value)]
        return shlex.join(["phylosel", "convert", self.path, *options, *flags])

    @property
    def _reading(self) -> dict[str, Any]:
        return {name: getattr(self.run.options, name) for name in ("format", "datatype", "dots")}

    def _is_plain(self) -> bool:
        """Whether it is FASTA or relaxed PHYLIP with nothing but a heading, each name once, and ordinary symbols."""
        if not os.path.isfile(self.path) or not os.access(self.path, os.R_OK):
            return False
        with open(self.path, "rb") as file:
            data = file.read()
        info, sites = self.info, self.sites
        first, second = (re.escape(name.encode()) for name in info.names[:2])
        if re.match(rb">%s\s" % first, data):
            format, heading = "fasta", ">" * info.taxa
        elif re.match(rb" *\d+ +\d+\s*\n%s +\S.*\n%s " % (first, second), data):  # unwrapped or interleaved
            format, heading = "phylip", f"{info.taxa}{sites}"
        else:
            return False
        labels, text = (heading + "".join(info.names)).encode(), data.translate(None, b" \r\n")
        symbols = _SYMBOLS[info.datatype] + _SYMBOLS[info.datatype].lower()
        only_symbols = len(text.translate(None, symbols)) == len(labels.translate(None, symbols))
        is_plain = only_symbols and len(text) == len(labels) + info.taxa * sites
        return is_plain and not re.search(_EMPTY_SEQUENCE[format], data)


def shell_line(steps: Sequence[str]) -> str:
    """Commands that write into the output folder, as one line."""
    return " && ".join([f"mkdir -p {OUTPUT_FOLDER}", *steps])
