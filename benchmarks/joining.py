"""How `check` and `convert` scale with the number of loci in a folder, on simulated loci of 30 taxa x 400 sites.

python benchmarks/joining.py
"""

import tempfile
from pathlib import Path

import numpy as np
from measure import PHYLOSEL, header, measure_once, row

import phylosel

COUNTS, SITES = (1250, 2500, 5000), 400


def main() -> None:
    whole = phylosel.simulate("HKY{4}+F{.3,.2,.2,.3}+G4{.5}", taxa=30, sites=SITES * max(COUNTS)).sequences
    random = np.random.default_rng(1)
    header("Loci", "check, s", "MB", "convert, s", "MB")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := Path(scratch, "loci")).mkdir()
        for number in range(max(COUNTS)):
            columns = slice(number * SITES, (number + 1) * SITES)
            present = (name for name in whole if random.random() < 0.8)
            (folder / f"{number}.fasta").write_text("".join(f">{name}\n{whole[name][columns]}\n" for name in present))
            if number + 1 in COUNTS:
                conversion = ["convert", folder, "--to", "phylip", "--out", Path(scratch, f"{number}.phy")]
                runs = [measure_once([PHYLOSEL, *words]) for words in (["check", folder], conversion)]
                row(number + 1, *(text for run in runs for text in (f"{run.seconds:.1f}", f"{run.megabytes:.0f}")))


if __name__ == "__main__":
    main()
