"""The other programs: how each is run on one thread with its own tree, and how its answer is read."""

import importlib.util
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from phylosel.models.names import parse_model

_PIQTREE = """
import sys, cogent3, piqtree
alignment = cogent3.load_aligned_seqs(sys.argv[1], moltype=sys.argv[2], format_name="fasta")
found = piqtree.model_finder(alignment, rate_set=sys.argv[3].split(","), rand_seed=1, num_threads=1)
print(found.best_bic)
"""


@dataclass(frozen=True)
class Answer:
    winner: str  # by BIC, in the program's own spelling
    tree: Path | None = None
    lnl: dict[str, float] = field(default_factory=dict)  # on that tree, by phylosel's name for the model


@dataclass(frozen=True)
class Job:
    alignment: Path
    datatype: str
    free_rates: bool
    prefix: Path  # for the files that the program writes


@dataclass(frozen=True)
class Peer:
    name: str
    command: Callable[[Job], list[object]]
    answer: Callable[[Job, str], Answer]


def _iqtree(program: str) -> Peer:
    def command(job: Job) -> list[object]:
        test = "MF" if job.free_rates else "TESTONLY"
        data = ["-s", job.alignment, "-st", "DNA" if job.datatype == "dna" else "AA"]  # version 3 cannot always tell
        return [program, *data, "-m", test, "-T", 1, "-seed", 1, "-redo", "--prefix", job.prefix]

    def answer(job: Job, output: str) -> Answer:
        fits = re.findall(r"(?m)^ *\d+ +(\S+) +(\d+\.\d+) +\d+ ", output)
        # Its +F is counted for DNA too, and it tries +ASC unasked, which cannot be compared with the rest.
        spelled = {re.sub(r"\+F\b", "+FC", name): -float(lnl) for name, lnl in fits if "ASC" not in name}
        lnl = {parse_model(name).name: value for name, value in spelled.items()}
        return Answer(re.findall(r"Best-fit model: (\S+)", output)[0], Path(f"{job.prefix}.treefile"), lnl)

    return Peer(program, command, answer)


def _modeltest_command(job: Job) -> list[object]:
    datatype, rates = "nt" if job.datatype == "dna" else "aa", "uigfr" if job.free_rates else "uigf"
    return ["modeltest-ng", "-i", job.alignment, "-d", datatype, "-h", rates, "-p", 1, "--force", "-o", job.prefix]


def _modeltest_answer(job: Job, output: str) -> Answer:
    report = Path(f"{job.prefix}.out").read_text()
    return Answer(re.findall(r"(?s)Best model according to BIC.*?Model: +(\S+)", report)[0])


def installed_peers(piqtree_python: str | None) -> list[Peer]:
    peers = [_iqtree(program) for program in ("iqtree2", "iqtree3") if shutil.which(program)]
    if shutil.which("modeltest-ng"):
        peers.append(Peer("modeltest-ng", _modeltest_command, _modeltest_answer))
    if python := piqtree_python or (importlib.util.find_spec("piqtree") and sys.executable):

        def command(job: Job) -> list[object]:
            rates = "E,I,G,I+G,R" if job.free_rates else "E,I,G,I+G"
            return [python, "-c", _PIQTREE, job.alignment, job.datatype, rates]

        peers.append(Peer("piqtree", command, lambda job, output: Answer(output.split()[-1])))
    return peers
