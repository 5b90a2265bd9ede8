"""A shell script that builds the tree of every locus of a batch."""

import os
import shlex
from collections import Counter

from phylosel import saved
from phylosel.batching.folder import Folder
from phylosel.batching.naming import owned_files
from phylosel.batching.summary import Batch
from phylosel.data.diagnosis import listing
from phylosel.errors import InputError
from phylosel.exports import Export, expressible_fit, writer_for
from phylosel.exports.program import Job
from phylosel.exports.source import Source
from phylosel.io.by_products import OUTPUT_FOLDER
from phylosel.io.folders import listed_paths
from phylosel.io.text import FilePath, label_of
from phylosel.ranking.conclusions import rerank
from phylosel.reports.wording import count
from phylosel.results.json import read_selection

GENE_TREES = f"{OUTPUT_FOLDER}/gene-trees.nwk"


def tree_script(batch: Batch, program: str, fixed: bool, criterion: str | None, only: FilePath | None) -> Export:
    writer, store = writer_for(program), Folder(batch.folder).store
    loci = _chosen(batch, only) if only else [row.locus for row in batch.ok]
    if not loci:
        raise InputError(f"{label_of(only or batch.folder)}: there is no finished locus to export.")
    jobs, replaced = {}, []
    for locus in loci:
        selection = read_selection(path := store.path(locus))
        selection = saved.located(rerank(selection, criterion=criterion) if criterion else selection, path)
        try:
            fit, refusal = expressible_fit(selection, writer, fixed)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        jobs[locus] = Job(fit, fixed, Source(selection.alignment, selection.run), None)
        if not os.path.exists(place := jobs[locus].source.path):
            raise InputError(f"{place}: the locus {locus!r} is not there. Put it back, or run the batch again.")
        replaced += [locus] if refusal else []
    flags = ["--to", program, *(["--fixed"] if fixed else []), *(["--criterion", criterion] if criterion else [])]
    exports = {locus: shlex.join(["phylosel", "export", store.path(locus), *flags, "--with-data"]) for locus in loci}
    runs = [writer.run(job, exports[locus]) for locus, job in jobs.items()]
    if any(len(run.steps) > 1 for run in runs):  # a copy has simplified names, which must be the same in every tree
        runs = [writer.run(job, exports[locus], must_copy=True) for locus, job in jobs.items()]
    gathers = bool(runs[0].tree)
    lines = [
        "#!/bin/sh",
        f"# {writer.label} on each locus, with its own model. Run again, it does only those that are not done.",
        f"mkdir -p {OUTPUT_FOLDER} || exit",
        *([f": > {GENE_TREES}"] if gathers else []),
        "status=0",
        "failed() { printf 'Failed: %s\\n' \"$1\" >&2; status=1; }",
    ]
    for locus, run in zip(loci, runs, strict=True):
        done, keep = f"{run.prefix}.{program}.done", f" && cat {run.tree} >> {GENE_TREES}" if gathers else ""
        work = " && ".join([*run.steps, f"touch {done}"])
        lines.append(f"{{ [ -e {done} ] || {{ {work}; }}; }}{keep} || failed {shlex.quote(locus)}")
    notes = [note for note, _ in Counter(note for job in jobs.values() for note in writer.caveats(job)).most_common(3)]
    if replaced:
        notes.append(
            f"{writer.label} cannot express the winner of {listing(replaced, most=3)}, which get the best that it can."
        )
    if not only and (left := len(batch.failed) + len(batch.pending)):
        notes.append(f"The script leaves out {count(left, 'input')} without a result.")
    place = f"gathers the trees in {GENE_TREES}" if gathers else f"writes into {OUTPUT_FOLDER}"
    notes.append(f"Save this as trees.sh and run `sh trees.sh`. It {place}.")
    return Export("\n".join([*lines, "exit $status"]), tuple(notes), ",".join(job.fit.name for job in jobs.values()))


def _chosen(batch: Batch, listed: FilePath) -> list[str]:
    """The loci that a file lists, by path or by name."""
    finished = {row.locus for row in batch.ok}
    by_file = {file: locus for locus, file in owned_files(batch.folder, Folder(batch.folder).owners()).items()}
    loci = []
    for line in listed_paths(listed):
        folder, name = os.path.split(line)
        if (locus := by_file.get(os.path.join(os.path.realpath(folder), name), line)) not in finished:
            raise InputError(f"{label_of(listed)}: {line!r} is no finished locus of {batch.folder}. Remove that line.")
        loci.append(locus)
    return list(dict.fromkeys(loci))
