"""Which phylosel this is."""

from functools import cache
lazy import hashlib
lazy from pathlib import Path

__version__ = "0.1.0"

# The digest lists what it leaves out, so that a file that is added or moved counts without being named here.
_IDLE_FOLDERS = {"__pycache__", "cli", "templates"}


@cache
def build_digest() -> str:
    """A digest of the code and data that decide results. Saved work is reused only by a build with the same one.

    The version number plays no part: many builds share one, and a new number alone changes no result.
    """
    package = Path(__file__).parent
    files = (path for path in package.rglob("[!.]*") if path.is_file() and path != Path(__file__))
    deciding = (path for path in files if _IDLE_FOLDERS.isdisjoint(path.relative_to(package).parts))
    # A matrix is called after its file, so the name counts, though not the folder.
    digests = sorted(hashlib.sha256(bytes(Path(path.name)) + path.read_bytes()).digest() for path in deciding)
    return hashlib.sha256(b"".join(digests)).hexdigest()
