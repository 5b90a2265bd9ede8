"""A quick look at each locus, without parsing it: its hash, and a guess at its cost. Then the split into shards."""

import hashlib
import heapq
import math
import os
import re
import string
from contextlib import suppress
from typing import BinaryIO

from msgspec import Struct
from xopen import xopen

from phylosel.errors import InputError, OptionError
from phylosel.io.text import chunks, label_of, read_bytes

_SAMPLE = 20_000  # bytes
_COPIES = 3  # of a file, on its way to a worker
_DECLARED_TAXA = re.compile(rb"\A\s*(\d{1,6})\s|ntax\s*=\s*(\d{1,6})", re.I)  # in PHYLIP and NEXUS
_NOT_LETTERS = bytes(set(range(256)) - set(string.ascii_letters.encode()))
_NUCLEOTIDE_SHARE = 0.6  # of the letters, names included. In proteins it is a third.
_FIXED_CELLS = 5000  # what any locus costs, as the cells that would take as long
_COSTS = {"protein": 50, "codon": 100}  # per cell, against DNA


class Locus(Struct, frozen=True):
    name: str
    path: str
    digest: str = ""  # of the file's bytes; empty if they could not be read
    taxa: int = 3
    sites: int = 1
    datatype: str = "dna"

    @property
    def cost(self) -> int:
        return (_FIXED_CELLS + self.taxa * self.sites) * _COSTS.get(self.datatype, 1)


def survey(name: str, path: str, datatype: str) -> Locus:
    """The guesses only order and place the work. What is wrong with a file is reported when its turn comes.

    The file is streamed, so that no input can exhaust the memory of the process that runs the whole batch.
    """
    digest = ""
    if os.path.isfile(path):
        with suppress(Exception), open(path, "rb") as file:  # each of xopen's back ends has errors of its own
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            file.seek(0)
            with xopen(file, "rb", threads=0) as stream:
                return Locus(name, path, digest, *_guess_shape(stream, datatype))
    return Locus(name, path, digest)


def read_locus(locus: Locus, memory: float) -> bytes:
    """The bytes that were surveyed."""
    label = label_of(locus.path)
    if os.path.isfile(locus.path):
        if _COPIES * os.path.getsize(locus.path) > memory:
            raise InputError(f"{label}: there is not enough memory to read it. Ask for more, or split the data.")
    elif os.path.exists(locus.path):
        raise InputError(f"{label}: this is a pipe or a device. A batch needs files that it can read twice.")
    data = read_bytes(locus.path)
    if hashlib.sha256(data).hexdigest() != locus.digest:
        raise InputError(f"{label}: the file changed while the batch was running. Run it again.")
    return data


def _guess_shape(stream: BinaryIO, datatype: str) -> tuple[int, int, str]:
    """Taxa, sites and data type."""
    pieces = chunks(stream)
    head = next(pieces, b"")
    size, headers = len(head), head.count(b">")
    for piece in pieces:
        size, headers = size + len(piece), headers + piece.count(b">")
    declared = _DECLARED_TAXA.search(head, 0, 1000)
    taxa = int(declared[1] or declared[2]) if declared else headers or math.isqrt(size) // 4
    taxa = max(3, min(taxa, size // 4))
    return taxa, size // taxa, _guess_datatype(head) if datatype == "auto" else datatype


def _guess_datatype(text: bytes) -> str:
    middle = max(0, len(text) - _SAMPLE) // 2
    letters = text[middle : middle + _SAMPLE].translate(None, _NOT_LETTERS)
    others = letters.translate(None, b"ACGTUNacgtun")
    return "dna" if len(others) <= (1 - _NUCLEOTIDE_SHARE) * len(letters) else "protein"


def parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d{1,9})/(\d{1,9})", str(text).strip())
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise OptionError(f"--shard must be I/N with I from 1 to N, such as 3/10, not {text!r}.")
    return int(match[1]), int(match[2])


def shard_of(loci: list[Locus], index: int, shards: int) -> list[Locus]:
    """Largest first, each locus goes to the shard with the least work so far. Every shard works out the same split."""
    loads, own = [(0, number) for number in range(1, min(shards, len(loci)) + 1)], []
    for locus in sorted(loci, key=lambda locus: (-locus.cost, locus.name)):
        load, number = loads[0]
        heapq.heapreplace(loads, (load + locus.cost, number))
        if number == index:
            own.append(locus)
    return own
