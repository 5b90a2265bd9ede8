"""The work on one locus. All that it needs travels with it, so a worker needs no shared file system."""

import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from msgspec import Struct, field
from msgspec.structs import replace

from phylosel.batching.summary import Row, described, with_winner
from phylosel.data.alphabet import ALPHABETS, codons, grouped
from phylosel.errors import InputError, OptionError, PhyloselError
from phylosel.io.alignment import check_format, parse_alignment
from phylosel.io.newick import read_named_tree
from phylosel.io.text import read_bytes
from phylosel.models.candidates import Candidates
from phylosel.models.empirical import is_matrix_file
from phylosel.options import PARTS, TREE_METHODS, Options, named_paths, with_paths
from phylosel.results.selection import working_directory
from phylosel.version import build_digest
lazy from phylosel.assessment import run_assessment
lazy from phylosel.assessment.settings import Settings as AssessmentSettings
lazy from phylosel.results.json import to_json
lazy from phylosel.selection.pipeline import run_selection


class Settings(Struct, frozen=True, dict=True):
    """All but the alignment that decides a result."""

    options: Options
    files: dict[str, bytes]  # the trees and tables that the options name
    adequacy: bool = False
    build: str = field(default_factory=build_digest)
    directory: str = field(default_factory=working_directory)  # the batch's, for the results. It is not in the key.

    @classmethod
    def of(cls, options: Options, adequacy: bool = False) -> Settings:
        def is_file(path: str) -> bool:
            return (
                (path == "-" or os.path.exists(path))
                if path in (options.tree, options.definitions)
                else is_matrix_file(path)
            )

        files = {path: read_bytes(path) for path in dict.fromkeys(named_paths(vars(options))) if is_file(path)}
        return cls(options.changed(threads=None), files, adequacy)

    def key(self, input_digest: str) -> str:
        return hashlib.sha256(self._digest + input_digest.encode()).hexdigest()

    @cached_property
    def _digest(self) -> bytes:
        return hashlib.sha256(ascii((self.build, self.options, self.files, self.adequacy)).encode()).digest()

    def check(self) -> dict[str, Candidates]:
        """The models per data type. Options under which every locus would fail are refused before any work."""
        options = self.options
        check_format(options.format)
        if self.adequacy and options.tree == "ml-each":
            raise OptionError("--adequacy refits on one topology, so it cannot take --tree ml-each. Use --tree ml.")
        if options.tree not in TREE_METHODS:
            with self.unpacked() as local:
                read_named_tree(local.tree)
        models, errors = {}, []
        special = {"codon": partial(codons, options.code), "morphology": partial(grouped, (2, 3, 4))}
        for name in (
            name for name in ALPHABETS if options.datatype == name or (options.datatype == "auto" and name != "codon")
        ):
            try:
                models[name] = options.candidates(special[name]() if name in special else ALPHABETS[name])
            except OptionError as error:
                errors.append(error)
        if not models:
            raise errors[0]
        return models

    @contextmanager
    def unpacked(self) -> Iterator[Options]:
        """The options, naming copies of their files on this machine. A matrix is called after its file."""
        if not self.files:
            yield self.options
            return
        with tempfile.TemporaryDirectory(prefix="phylosel-") as folder:
            copies = {path: Path(folder, str(number), Path(path).name) for number, path in enumerate(self.files)}
            for path, copy in copies.items():
                copy.parent.mkdir()
                copy.write_bytes(self.files[path])
            local: dict[str, Any] = with_paths(vars(self.options), lambda path: str(copies.get(path, path)))
            try:
                yield self.options.changed(**local)
            except PhyloselError as error:
                message = str(error)
                for path, copy in copies.items():
                    message = message.replace(str(copy), path)
                raise type(error)(message) from None


def select_locus(name: str, label: str, data: bytes, settings: Settings, threads: int) -> tuple[Row, bytes]:
    """What a worker runs: the locus's row and its JSON."""
    if settings.build != build_digest():
        raise InputError("The worker has another build of phylosel than the batch. Install the same, and run it again.")
    with settings.unpacked() as options:
        alignment = parse_alignment(data, label, **options.reading)
        if settings.adequacy:
            only = AssessmentSettings(skip=[part for part in PARTS if part != "adequacy"])
            selection = run_assessment(alignment, options.changed(threads=threads), only, None, {})
        else:
            selection = run_selection(alignment, options.changed(threads=threads))
    run = replace(selection.run, options=settings.options.changed(threads=threads), directory=settings.directory)
    selection = replace(selection, run=run)
    return with_winner(described(name, alignment), selection), to_json(selection)
