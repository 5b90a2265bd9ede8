"""The options of `select`, shared by the command line, the Python API and every verb built on them."""

from dataclasses import dataclass

TREE_METHODS = ("parsimony", "bionj", "ml", "ml-each")
CRITERIA = ("bic", "aic", "aicc", "dt")


@dataclass(frozen=True, kw_only=True)
class Options:
    # Reading
    format: str = "auto"
    datatype: str = "auto"
    # The tree: one of TREE_METHODS, the path of a Newick file, or Newick text
    tree: str = "parsimony"
    seed: int = 1
    # Candidates; lists are comma-separated
    schemes: int = 11
    rates: str = "E,I,G,I+G"
    frequencies: str | None = None
    models: str | None = None
    matrices: str | None = None  # protein matrices, by name or as paths of PAML files
    gamma_median: bool = False
    asc: bool = False
    drop_constant: bool = False
    program: str | None = None  # keep to the models that this program can express
    # Ranking
    criterion: str = "bic"
    dt_loss: str = "squared"
    confidence: float = 0.95
    lrt_level: float = 0.01
    lrt_direction: str = "forward"
    lrt_order: str | None = None
    # None means the CPUs that the job was granted
    threads: int | None = None
