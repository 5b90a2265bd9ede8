"""Whether the FreeRate models that the default leaves unfitted could have changed a winner or a weight.

python benchmarks/skipped.py FILE...
"""

from pathlib import Path

import click
from measure import header, row

import phylosel


@click.command(help=__doc__)
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, path_type=Path))
def main(files: tuple[Path, ...]) -> None:
    header("Alignment", "Fitted", "Unfitted", "Largest change in a weight", "Winners that change")
    for file in files:
        default = phylosel.select(file, threads=1)
        unfitted = [*(bound.name for bound in default.bounded), *default.screened]
        whole = phylosel.select(file, models=[*(fit.name for fit in default.models), *unfitted], threads=1)
        gaps = [0.0]
        for criterion, ranking in default.rankings.items():
            weights = dict(zip(ranking.models, ranking.weights, strict=True))
            gaps += [abs(place.weight - weights.get(place.fit.name, 0)) for place in whole.table(criterion)]
        changes = [
            f"{how}: {name} to {whole.best[how]}" for how, name in default.best.items() if name != whole.best[how]
        ]
        row(file.stem, len(default.models), len(unfitted), f"{max(gaps):.5f}", "; ".join(changes))


if __name__ == "__main__":
    main()
