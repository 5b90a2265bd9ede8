"""How time and memory grow with sites and with taxa, on simulated data, tree building included.

python benchmarks/scaling.py [--plot docs/scaling.svg]
"""

import tempfile
from pathlib import Path

import click
from compare import SIMULATED_MODEL
from measure import PHYLOSEL, Measured, header, measure, row

import phylosel

CURVES = {
    "Sites, with 16 taxa": [(16, 2 * 10**power) for power in range(3, 7)],
    "Taxa, with 1,000 sites": [(10**power, 1000) for power in range(1, 5)],
}


@click.command(help=__doc__)
@click.option("--plot", type=click.Path(path_type=Path))
def main(plot: Path | None) -> None:
    header("Taxa", "Sites", "Seconds", "Growth", "MB", "Growth")
    curves: dict[str, dict[int, Measured]] = {}
    with tempfile.NamedTemporaryFile(suffix=".fasta") as file:
        for axis, (label, shapes) in zip((1, 0), CURVES.items(), strict=True):
            curves[label], last = {}, None
            for taxa, sites in shapes:
                Path(file.name).write_text(phylosel.simulate(SIMULATED_MODEL, taxa=taxa, sites=sites).fasta)
                run = curves[label][(taxa, sites)[axis]] = measure([PHYLOSEL, "select", file.name, "--threads", 1])
                slower = f"{run.seconds / last.seconds:.1f}x" if last else ""
                larger = f"{run.megabytes / last.megabytes:.1f}x" if last else ""
                row(f"{taxa:,}", f"{sites:,}", f"{run.seconds:.2f}", slower, f"{run.megabytes:.0f}", larger)
                last = run
    if plot:
        _draw(curves, plot)


def _draw(curves: dict[str, dict[int, Measured]], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "phylosel"}
    figure, panels = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True, layout="constrained")
    for panel, (label, runs) in zip(panels, curves.items(), strict=True):
        sizes, seconds = list(runs), [run.seconds for run in runs.values()]
        panel.loglog(sizes, seconds, "o-", label="Seconds")
        panel.loglog(sizes, [run.megabytes for run in runs.values()], "s-", label="Peak MB")
        panel.loglog(sizes[1:], [seconds[-1] * size / sizes[-1] for size in sizes[1:]], ":k", label="Linear growth")
        panel.set_xlabel(label)
        panel.grid(alpha=0.3)
    panels[0].legend()
    figure.suptitle("88 models on simulated data: one thread, the whole process")
    figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    main()
