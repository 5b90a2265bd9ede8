"""From a path to text, and the wording that all readers share in their messages."""

import io
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import BinaryIO

import webencodings
from xopen import xopen

from phylosel.errors import InputError
from phylosel.io import limits
from phylosel.parallel import resources

FilePath = str | os.PathLike[str]

_CHUNK = 1 << 20
_ALWAYS_FITS = 10_000_000  # bytes; for less, the free memory is not looked up
_COPIES = 4  # the least that reading holds at once: the text, its rows, their cells and the codes


def label_of(path: FilePath) -> str:
    """What messages call the file."""
    return "standard input" if path == "-" else os.fsencode(path).decode(errors="backslashreplace")


@contextmanager
def reading(label: str) -> Iterator[None]:
    """Put the file's name, or a place in it, before every refusal, so that parsers need not know it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{label}: {error}") from None
    except MemoryError:
        raise InputError(f"{label}: there is not enough memory to read it. Ask for more, or split the data.") from None


def read_text(path: FilePath) -> tuple[str, str]:
    """The file's text, and what messages call the file."""
    data, label = read_bytes(path), label_of(path)
    with reading(label):
        return decode(data), label


def read_bytes(path: FilePath) -> bytes:
    """The file as it is stored; "-" is standard input."""
    with reading(label_of(path)):
        try:
            if path == "-":
                return b"".join(chunks(sys.stdin.buffer))
            with open(path, "rb") as file:
                _check_bytes(os.fstat(file.fileno()).st_size)
                return b"".join(chunks(file))
        except OSError as error:
            raise InputError(f"cannot be read: {error.strerror or error}. Check the path.") from None


def decode(data: bytes) -> str:
    """Unpacked text with "\\n" line ends. Bytes that are not UTF-8 become escapes, so distinct names stay distinct."""
    text, _ = webencodings.decode(_unpack(data), "utf-8", errors="backslashreplace")
    return io.IncrementalNewlineDecoder(None, translate=True).decode(text, final=True)


def _unpack(data: bytes) -> bytes:
    try:
        # Measure before keeping anything: a small file can expand to more than the machine holds.
        with xopen(io.BytesIO(data), "rb", threads=0) as stream:
            size = sum(map(len, chunks(stream)))
        if size > _ALWAYS_FITS and _COPIES * size > resources.available_memory():
            raise MemoryError  # a scheduler would kill the job rather than let an allocation fail
        with xopen(io.BytesIO(data), "rb", threads=0) as stream:
            return stream.read(size)
    except InputError, MemoryError:
        raise
    except Exception as error:  # each of xopen's back ends has error classes of its own
        raise InputError(
            f"the compressed data (gzip, bzip2, xz or zstd) is damaged or cut short: {error}. Copy the file again."
        ) from None


def chunks(stream: BinaryIO) -> Iterator[bytes]:
    size = 0
    while chunk := stream.read(_CHUNK):
        _check_bytes(size := size + len(chunk))
        yield chunk


def _check_bytes(size: int) -> None:
    if size > limits.MAX_BYTES:
        raise InputError(f"it is over the limit of {limits.MAX_BYTES:,} bytes, unpacked. Split it into loci.")


def excerpt(text: str, width: int = 30) -> str:
    """The start of a user's text, quoted, with control characters made visible."""
    return repr(text if len(text) <= width else text[:width] + "...")


def first_few(items: Sequence[str], most: int = 3) -> str:
    return ", ".join(items[:most]) + (f", and {len(items) - most} more" if len(items) > most else "")
