"""Which of a batch's loci are fit for tree building."""

import filecmp
import os
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct

from phylosel.batching.folder import Folder
from phylosel.batching.naming import owned_files
from phylosel.batching.summary import Batch, Row
from phylosel.errors import InputError
from phylosel.io.text import FilePath, label_of
from phylosel.options import SCREENS, real_number, skipped_parts, whole_number
lazy from phylosel.results.notebook import notebook_table


class Screening(Struct, frozen=True):
    passed: tuple[str, ...]  # loci, by name
    failed: dict[str, tuple[str, ...]]  # the others, with the reasons
    files: dict[str, str]  # each locus's path from the working directory

    def reasons(self) -> list[tuple[str, int]]:
        """How many loci fail for each. A locus may have several."""
        return Counter(reason for reasons in self.failed.values() for reason in reasons).most_common()

    def __repr__(self) -> str:
        return f"<Screening: {len(self.passed):,} of {len(self.passed) + len(self.failed):,} loci pass>"

    def _repr_html_(self) -> str:
        rows = [[reason, f"{count:,}"] for reason, count in self.reasons()]
        return notebook_table(repr(self)[1:-1], ["Reason", "Loci"], rows, ())


class Limits(Struct, frozen=True):
    level: float
    min_taxa: int
    min_informative: int
    max_missing: float
    skip: str | Sequence[str]

    def __post_init__(self) -> None:
        real_number("--level", self.level, 0, 1, "a probability")
        whole_number("--min-taxa", self.min_taxa, 0)
        whole_number("--min-informative", self.min_informative, 0)
        real_number("--max-missing", self.max_missing, 0, 1, "a share")
        skipped_parts(self.skip, SCREENS)

    def faults(self, row: Row) -> Iterator[str]:
        if row.status != "ok":
            yield "failed in the batch"
            return
        skipped = skipped_parts(self.skip, SCREENS)
        adequacy = [p for p in (row.goldman_cox_p, row.composition_p, row.diversity_p) if p is not None]
        if (row.taxa or 0) < self.min_taxa:
            yield f"fewer than {self.min_taxa} taxa"
        if (row.informative_sites or 0) < self.min_informative:
            yield f"informative sites below {self.min_informative}"
        if (row.missing or 0) > self.max_missing:
            yield f"missing data above {self.max_missing:g}"
        if "composition" not in skipped and row.composition_outliers:
            yield "a composition outlier"
        if "symmetry" not in skipped and (row.symmetry_p is None or row.symmetry_p < self.level):
            yield "symmetry undefined" if row.symmetry_p is None else "symmetry rejected"
        if "adequacy" not in skipped and adequacy and min(adequacy) * len(adequacy) < self.level:  # Bonferroni
            yield "the model rejected"


def screen(batch: Batch, limits: Limits) -> Screening:
    if unscreened := [*batch.pending, *(row.locus for row in batch.ok if row.informative_sites is None)]:
        raise InputError(
            f"{batch.folder}: the batch has not screened {len(unscreened):,} of its loci, such as {unscreened[0]!r}. "
            "Run the same `phylosel batch` command again first."
        )
    faults = {row.locus: tuple(limits.faults(row)) for row in batch.rows}
    places = owned_files(batch.folder, Folder(batch.folder).owners())
    return Screening(
        passed=tuple(locus for locus, own in faults.items() if not own),
        failed={locus: own for locus, own in faults.items() if own},
        files={locus: os.path.relpath(places[locus]) for locus in faults},
    )


def copy_passed(screening: Screening, folder: FilePath) -> None:
    """Into a folder that holds nothing else, so that no locus from an earlier screen stays among them."""
    copies = {}
    for locus in screening.passed:
        source = screening.files[locus]
        name = os.path.basename(source)
        copies[name if name.startswith(f"{locus}.") else f"{locus}{os.path.splitext(name)[1]}"] = source
    try:
        os.makedirs(folder, exist_ok=True)
        for name in os.listdir(folder):
            if name not in copies or not filecmp.cmp(copies.pop(name), os.path.join(folder, name), shallow=False):
                raise InputError(
                    f"{label_of(folder)}: it holds {label_of(name)}, which is no locus that passes. Name a new folder."
                )
        for name, source in copies.items():
            shutil.copyfile(source, os.path.join(folder, name))
    except OSError as error:
        raise InputError(
            f"{label_of(error.filename or folder)}: the loci cannot be copied: {error.strerror}."
        ) from None
