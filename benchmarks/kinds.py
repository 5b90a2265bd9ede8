"""Codon models beside codeml and IQ-TREE, and whether `compare` names the kind that made the data.

python benchmarks/kinds.py codeml FILE...   GY and MG on one tree, against PAML
python benchmarks/kinds.py speed FILE...    the 60 classic codon models, against iqtree2 -m TESTONLY
python benchmarks/kinds.py recovery         simulated data of three kinds
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import click
import numpy as np
import scenarios
from measure import FILES, PHYLOSEL, header, measure, row
from msgspec.structs import replace

import phylosel
from phylosel.data.alignment import Alignment
from phylosel.data.alphabet import TRIPLETS, amino_acids

sys.path.append(str(Path(__file__).parent.parent / "tests" / "support"))
from codeml import codeml_lnl

CODE = click.option("--code", default=1, help="The genetic code.")


@click.group(help=__doc__, context_settings={"show_default": True})
def main() -> None:
    pass


@main.command()
@FILES
@CODE
@click.option("--model", "models", multiple=True, default=["GY+F3X4", "GY+F3X4+G4", "MGK+F3X4", "MGK+F3X4+G4"])
@click.option("--start", default="free", type=click.Choice(["free", "ours", "fixed"]), help="codeml's first values.")
def codeml(files: tuple[Path, ...], code: int, models: tuple[str, ...], start: str) -> None:
    header("Alignment", "Model", "phylosel", "codeml", "Difference")
    for file in files:
        for model in models:
            result = phylosel.fit(file, model, datatype="codon", code=code, threads=1)
            with tempfile.TemporaryDirectory() as folder:
                ours, theirs = result.winner.lnl, codeml_lnl(file, result, Path(folder), start)
            row(file.stem, model, f"{ours:.3f}", f"{theirs:.3f}", f"{ours - theirs:+.3f}")


@main.command()
@FILES
@CODE
@click.option("--limit", default=1800, help="Seconds after which IQ-TREE is stopped.")
def speed(files: tuple[Path, ...], code: int, limit: int) -> None:
    header("Alignment", "phylosel", "Seconds", "IQ-TREE", "Seconds", "Ratio")
    for file in files:
        with tempfile.TemporaryDirectory() as folder:
            reading, copy = ["--datatype", "codon", "--code", code], Path(folder, "codons.fasta")
            measure([PHYLOSEL, "convert", file, *reading, "--to", "fasta", "--out", copy])
            ours = measure([PHYLOSEL, "select", copy, *reading, "--rates", "E,I,G,I+G", "--threads", 1])
            theirs = measure(["iqtree2", "-s", copy, "-st", f"CODON{code}", "-m", "TESTONLY", "-nt", 1, "-redo"], limit)
        winner = re.search(r"Best-fit model: (\S+)", theirs.output)[1] if theirs.finished else "stopped"
        cells = ours.output.split()[4], f"{ours.seconds:.1f}", winner, f"{theirs.seconds:.1f}"
        row(file.stem, *cells, f"{theirs.seconds / ours.seconds:.1f}")


def simulated(kind: str, taxa: int, codons: int, random: np.random.Generator) -> Alignment:
    if kind == "codon":
        model = f"GY{{{random.uniform(0.05, 0.5)},{random.uniform(1.5, 5)}}}+G4{{{random.uniform(0.5, 2)}}}"
        depth, seed = random.uniform(0.6, 1.8), int(random.integers(2**32))
        return phylosel.simulate(model, taxa=taxa, sites=codons, depth=depth, seed=seed).alignment
    if kind == "dna":
        return scenarios.plain("GTR+G4", taxa, 3 * codons, random).alignment
    thirds = scenarios.three_processes(taxa, 3 * codons, random).alignment
    return replace(thirds, codes=thirds.codes.reshape(taxa, 3, codons).transpose(0, 2, 1).reshape(taxa, -1))


def without_stops(dna: Alignment) -> Alignment:
    """Its frame is then open, so the codon and protein models compete too."""
    triplets = dna.codes.reshape(dna.taxa, -1, 3)
    is_sense = np.isin(TRIPLETS, list(amino_acids(1)))[triplets @ [16, 4, 1]]
    return replace(dna, codes=triplets[:, is_sense.all(axis=0)].reshape(dna.taxa, -1))


@main.command()
@click.option("--sets", default=30)
@click.option("--taxa", default=8)
@click.option("--codons", default=300)
@click.option("--seed", default=1)
@click.option("--keep-stops", is_flag=True, help="Keep the columns of codons in which a DNA model made a stop.")
def recovery(sets: int, taxa: int, codons: int, seed: int, keep_stops: bool) -> None:
    header("True kind", "Data sets", "Named")
    for number, kind in enumerate(("dna", "codon positions", "codon")):
        named = Counter[str]()
        for index in range(sets):
            data = simulated(kind, taxa, codons, np.random.default_rng([seed, number, index]))
            named[phylosel.compare(data if keep_stops else without_stops(data), threads=1).winner.kind] += 1
        row(kind, sets, ", ".join(f"{name} {count}" for name, count in named.most_common()))


if __name__ == "__main__":
    main()
