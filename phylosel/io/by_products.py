"""The files that programs leave beside a locus. No name alone decides: `mafft > gene.out` makes a locus."""

import io
import os
import re
from collections.abc import Collection, Mapping
from pathlib import PurePath

from xopen import xopen

from phylosel.io.detect import detect_format
from phylosel.io.text import decode

OUTPUT_FOLDER = "phylosel-trees"  # where exported commands write, in the working directory
LOG_FILES = "phylosel-{job}_{shard}.log"  # of a job array, which may be submitted from the folder of inputs
MANIFEST, SUMMARY = "batch.json", "summary.tsv"  # in a batch's folder, as are the next three
RESULTS, RECORDS, OUTDATED = "loci", "records", "outdated"

# Names that only these programs give.
_REPORT = re.compile(
    r""".+\.(iqtree|treefile|contree|bionj|mldist|obsdist|parstree|ufboot|boottrees|splits(\.nex)?|alninfo  # IQ-TREE
          |ckp\.gz|model\.gz|best_scheme(\.nex)?|best_model\.nex|sitefreq|siteprob|treels|suptree|runtrees
          |raxml\.[\w.]+                                                                                  # RAxML-NG
          |run\d+\.[pt]|con\.tre|mcmc|[tvpl]stat|trprobs|ckp~?                                            # MrBayes
          |topos|part\.(aicc?|bic)                                                                        # ModelTest-NG
          |xml\.state)                                                                                    # BEAST
      |RAxML_\w+\..+
      |.+_phyml_\w+(\.txt)?
      |scheme\.(nex|txt)  # our own partition files""",
    re.X,
)
# Names that anyone might give, so they count only beside the file that they are called after.
_COMMON_REPORT = re.compile(r"(.+?)(\.modeltest)?\.(log|out|tre|tree|trees|p|t|parts|rate|mlrate|state|model)")
# What is an alignment, or looks like one. It counts only beside the original.
_COPY = re.compile(r"(.+?)\.(reduced|(uniqueseq|varsites|raxml\.reduced)\.phy|phylosel\.(fasta|phy)|bootaln|sitelh)")
_DATA_BLOCK = re.compile(r"begin\s+(data|characters)\b", re.I)
_HEAD = 1 << 18  # bytes


def by_products(files: Mapping[str, str], named: Collection[str]) -> list[str]:
    """Those among `files`, a map from full paths to the paths as given. A file that the user `named` is never one.

    Copies of alignments come first, as the likeliest to be missed.
    """
    originals = {file for file in files if not _is_report_name(file)}
    stems = {os.path.splitext(file)[0] for file in originals if not _COPY.fullmatch(file)}
    prefixes = {os.path.splitext(file)[0] for file in files if _REPORT.fullmatch(os.path.basename(file))}
    namesakes = {*files, *stems, *prefixes}
    copies, others = [], []
    for file in sorted(files.keys() - named):
        copy, common = _COPY.fullmatch(file), _COMMON_REPORT.fullmatch(file)
        is_report = _REPORT.fullmatch(os.path.basename(file)) or (common and common[1] in namesakes)
        # RAxML adds .reduced to the whole name, so gene.reduced beside gene.phy is the user's.
        if copy and (copy[1] in files or (copy[1] in stems and copy[2] != "reduced")):
            copies.append(file)
        elif OUTPUT_FOLDER in PurePath(files[file]).parts[:-1] or (is_report and not may_be_alignment(file)):
            others.append(file)
    return copies + others


def is_batch_output(real_path: str) -> bool:
    """Whether any batch wrote this file. Alignments may live in a batch folder too, even in its loci/."""
    parent, name = os.path.split(real_path)
    if name.endswith(".json") and os.path.basename(parent) in (RESULTS, RECORDS, OUTDATED):
        parent = os.path.dirname(parent)
    elif name not in (MANIFEST, SUMMARY):
        return False
    return os.path.exists(os.path.join(parent, MANIFEST))


def _is_report_name(path: str) -> bool:
    return bool(_REPORT.fullmatch(os.path.basename(path)) or _COMMON_REPORT.fullmatch(path))


def may_be_alignment(path: str) -> bool:
    """By how it starts. A file that cannot be read may be one, and the batch will say what is wrong with it."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return True
    with open(path, "rb") as file:
        start = io.BytesIO(file.read(4 * _HEAD))
    try:
        with xopen(start, "rb", threads=0) as stream:
            head = decode(stream.read(_HEAD))
        return bool(head.strip()) and (detect_format(head) != "nexus" or bool(_DATA_BLOCK.search(head)))
    except Exception:  # no known format, or a checkpoint that was cut short, for which xopen has no one error
        return False
