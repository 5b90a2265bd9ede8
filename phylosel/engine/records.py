"""The arrays that Python shares with the compiled kernels. Each array's annotation names its axes.

A "lane" axis is a state axis, padded with zeros to a whole number of vector registers. A "class" is one rate category
of one component of the model.
"""

from typing import Annotated as Axes
from typing import NamedTuple

from phylosel.engine.native import Bits, Bools, Bytes, Floats, Indices, Int32s, Kernel, Lanes, Shorts

# The entries of a board, on which a kernel shares its work with other threads. Each unit has one from CLAIMS on.
ROUND, TASK, SUBJECT, DONE, CLAIMS = 0, 1, 2, 12, 24
ASSIST = -2  # or less, as a kernel's last argument: take units from the board


class Rows(NamedTuple):
    """Each distinct pattern of the tips below each branch, listed once. Patterns are evaluated in blocks."""

    children: Axes[Indices, "branch", 2]  # -1 for the codes below a tip
    roots: Axes[Indices, 3]  # the root's branches
    slots: Axes[Indices, "branch"]  # where its adjoints lie
    starts: Axes[Indices, "block", "branch"]  # its first row in `pairs`
    ends: Axes[Indices, "block", "branch"]
    pairs: Axes[Shorts, "row", 2]  # a row of either child, counted from that child's first
    edges: Axes[Indices, "block"]  # its first pattern
    tops: Axes[Shorts, "pattern", 3]  # a row of each root branch
    weights: Axes[Floats, "pattern"]
    shared: Axes[Indices, "pattern"]  # a bit for each state that all tips allow
    group_of: Axes[Indices, "state"]  # the alphabet's
    group_sites: Axes[Floats, "group"]


class RowScratch(NamedTuple):
    """For numbering the rows of one block."""

    codes: Axes[Bytes, "taxon", "pattern"]
    taxa: Axes[Indices, "branch"]  # -1 for an inner one
    children: Axes[Indices, "branch", 2]
    slots: Axes[Indices, "branch"]
    row_of: Axes[Shorts, "slot", "pattern"]
    buckets: Axes[Indices, "bucket"]  # a sparse hash table for the rows of one branch; its size is a power of 2
    starts: Axes[Indices, "branch"]
    pairs: Axes[Shorts, "row", 2]
    missing: int


class Pruning(NamedTuple):
    """One thread's inputs, scratch space and outputs for the pruning algorithm. `d_x` is dlnL / dx.

    There is a "slot" for each class, or else one for all. Each thread that helps then has its own.
    """

    frequencies: Axes[Floats, "component", "lane"]  # one more row holds their mean, for the invariant class
    reversal: Axes[Floats, "component", "lane", "lane"]  # pi_j / pi_i, which turns P transposed into P
    growth: Axes[Floats, "slot", "branch", "lane"]  # expm1(eigenvalues * time)
    transitions: Axes[Floats, "slot", "branch", "lane", "lane"]  # P transposed
    mixture: Axes[Floats, "class"]  # the weights, and then that of the invariant class; they sum to 1
    messages: Axes[Floats, "slot", "row", "lane"]  # the codes' indicator vectors, and then one block's rows
    exponents: Axes[Int32s, "slot", "row"]  # the true message is the stored one times 2 ** exponent
    scaling: Axes[Bytes, "class", "branch"]
    offsets: Axes[Indices, "branch"]  # its first row in `messages`; the last entry, 0, is the codes'
    padding: Axes[Floats, "lane"]  # 1 where there is no state
    adjoints: Axes[Floats, "row", "lane"]  # all zero between evaluations. Each thread that helps has its own ...
    transition: Axes[Floats, "lane", "lane"]  # ... and its own scratch for one P
    live: Rows  # with one slot: the rows of the patterns that a class matters to ...
    renumbered: Axes[Shorts, "row"]  # ... and for each row of a block, 1 + its number there; all zero between uses
    sites: Axes[Floats, "class", "pattern"]  # of one block: the likelihood, and then the factor on its adjoint
    site_exponents: Axes[Int32s, "class", "pattern"]  # with one more row, for the largest
    site_sums: Axes[Floats, 3, "pattern"]  # scratch
    pattern_lnl: Axes[Floats, "pattern"]
    posteriors: Axes[Floats, "class", "pattern"]  # output, unless it has no rows
    d_transitions: Axes[Floats, "slot", "branch", "lane", "lane"]  # all zero between evaluations
    d_mixture: Axes[Floats, "class"]
    d_root: Axes[Floats, "class", "lane"]  # by the frequencies at the root; all zero between evaluations
    d_frequencies: Axes[Floats, "component", "lane"]


GENERATOR, PLANES = 0, 7  # of `Markov.matrices`: the one that holds Q, and their number


class Markov(NamedTuple):
    """Each component's rate matrix and eigensystem."""

    exchange: Axes[Floats, "component", "state", "state"]  # symmetric, in any scale
    matrices: Axes[Floats, "component", "plane", "lane", "lane"]
    values: Axes[Floats, "component", "lane"]
    times: Axes[Floats, "class", "branch"]  # length times rate
    d_times: Axes[Floats, "class", "branch"]
    d_eigen: Axes[Floats, "class", "lane", "lane"]  # by Q, in its eigenbasis
    d_log_exchange: Axes[Floats, "state", "state"]  # of the last component


# The first coordinates after the branches, in every model: the log of a factor on all lengths, pinv and gamma shape.
SCALE, PINV, SHAPE, COMMON = range(4)


class Parameters(NamedTuple):
    """How a model follows from the coordinates after the branches. `layout.Layout` places them."""

    base: Axes[Floats, "component", "state", "state"]  # the exchangeabilities when all coordinates are 0
    terms: Axes[Indices, "term", 4]  # component, state, state and coordinate: that exchangeability is multiplied ...
    powers: Axes[Floats, "term"]  # ... by exp(power * coordinate)
    frequencies_at: Axes[Indices, "component"]  # 0 if they have no coordinates, and are set by the caller
    stale: Axes[Bools, "component"]  # whether Q must be decomposed; it stays set if Q has coordinates
    speeds: Axes[Floats, "component"]  # their rates, in any scale
    shares: Axes[Floats, 2, "component"]  # their weights, and dlnL by each
    rates: Axes[Floats, 5, "category"]  # rates, weights, the rates' slopes by SHAPE; dlnL by ln rate and by weight
    shares_at: int  # 0 if they have no coordinates
    fused: bool  # each component has one category, and its weight
    free_rates_at: int  # k rates, and then k weights
    length_offset: float  # a branch's coordinate is sqrt(length + offset)
    log_offset: float  # that of a FreeRate rate or a component's weight is ln(value + offset), in any scale
    decay: float  # SHAPE is 1 - exp(-decay / alpha); 0 without gamma rates
    median: bool
    ascertainment: bool


class Objective(NamedTuple):
    rows: Rows
    work: Pruning
    markov: Markov
    parameters: Parameters
    board: Axes[Indices, "entry"]  # a unit is one class on one block
    lanes: Lanes = ()


# The entries of `Lbfgs.status`
VALUE, STEP, PAIRS, EVALUATIONS, FAILURES, TOLERANCE, LAST_GAIN, TRIAL_VALUE = range(8)
TARGET, TARGET_SHARE = 8, 9  # below the target, the tolerance is at least that share of TARGET - VALUE
RESCALE = 10  # whether the branches' DIAGONAL may be off by a common factor, which the optimiser then adjusts
LEAST_DIAGONAL = 11  # of a branch
STATUS_SIZE = 12
# The rows of `Lbfgs.vectors`; three more are scratch
POINT, GRADIENT, TRIAL, TRIAL_GRADIENT, LOWER, UPPER = range(6)
STEP_LIMIT = 6  # the most that one step may change a coordinate; 0 for a branch, whose limit is relative
DIAGONAL = 7  # of the inverse Hessian, before the correction pairs
MEASURED_AT = 8  # for a short branch, whose DIAGONAL varies with its length; otherwise 0
VECTORS = 12


LNL_ONLY, WITH_GRADIENT = -1, 0  # as the number of evaluations for ASCEND, which then stays at TRIAL


class Lbfgs(NamedTuple):
    """The state of the optimiser."""

    status: Axes[Floats, "entry"]
    vectors: Axes[Floats, "row", "coordinate"]
    tie_index: Axes[Indices, "coordinate"]  # the last coordinate that must equal this one; it gets their gradient
    pairs: Axes[Floats, "pair", 2, "coordinate"]  # a step s, and the decrease y of the gradient along it
    pair_weights: Axes[Floats, "pair", 3]  # 1 / (s . y); 0 for a constraint and 1 otherwise; scratch


NODES = 6  # of the polynomial that interpolates a rate curve
BEST, CANDIDATE = 0, 1


class Curves(NamedTuple):
    """Each pattern's likelihood as a function of its rate, on a fixed tree."""

    values: Axes[Floats, "rate", "term"]  # ln L at each rate of a grid, and last in the invariant class
    weights: Axes[Floats, "term"]  # of the terms of `Fitter.lnl_terms`; the last is minus the number of sites
    first: float  # ln of the grid's first rate ...
    spacing: float  # ... and the step to the next
    offset: float
    lowest: float  # the bounds of a rate's coordinate
    highest: float


class RateSearch(NamedTuple):
    """Searches for k FreeRate categories on curves. A point holds k times ln(rate + offset), and k ln weights."""

    curves: Curves
    invariant: bool  # whether the first category is that class
    categories: Axes[Floats, "start", "k", 2]  # rates and weights: those to start from, and then the best
    points: Axes[Floats, "start", 2, "coordinate"]
    gradients: Axes[Floats, "start", 2, "coordinate"]
    information: Axes[Floats, "start", 2, "coordinate", "coordinate"]  # the lower triangle of minus the Hessian
    lnl: Axes[Floats, "start"]  # of the BEST
    scratch: Axes[Floats, "start", "3 k + 5", "term"]  # for one chunk of terms
    board: Axes[Indices, "entry"]  # a unit is one start


# A draw's figures. From LN_LENGTH on, the log prior is linear in them. There is one for each simplex.
DENSITY, LOG_LIKELIHOOD, ACCEPTANCE = range(3)
LN_LENGTH, LENGTH, LN_SHARES, LN_PINV, LN_VARIABLE, LN_ALPHA, ALPHA, SIMPLICES = range(3, 11)
OUTSIDE = -1e12  # the log density where there is none


class Density(NamedTuple):
    """The posterior of one model, over the unbounded coordinates that `posterior.Posterior` describes."""

    branches: Axes[Indices, "branch"]  # each one's place in the engine's point
    scales: Axes[Floats, "positive"]  # of the branches, and then of pinv if there is one
    sources: Axes[Indices, "parameter"]  # for the engine's coordinates after the branches: the log ratio, or -1
    starts: Axes[Indices, "simplex"]  # its first log ratio; the last entry is the end
    sizes: Axes[Floats, "coordinate"]  # of the class that a log ratio stands for
    units: Axes[Floats, "simplex"]  # the size of the unit's class
    powers: Axes[Floats, "figure"]  # the log prior's factor on each
    scratch: Axes[Floats, 2, "positive"]
    gradient: Axes[Floats, "engine coordinate"]  # scratch
    changes: float  # the branches' sum is gamma with this shape and rate
    wall: int  # the density is confined to a range in this coordinate
    lowest: float
    highest: float


class Chain(NamedTuple):
    """Draws of Hamiltonian Monte Carlo. A position z stands for the coordinates mean + factor z."""

    mean: Axes[Floats, "coordinate"]
    factor: Axes[Floats, "coordinate", "coordinate"]  # upper triangular
    beta: float  # the chain samples q ** (1 - beta) p ** beta, for the posterior p and the normal q
    steps: int  # per draw. With none, the positions are coordinates, and p is only evaluated there.
    turns: Axes[Floats, "draw", 3]  # input: the angle of a step, its cosine and its sine
    thresholds: Axes[Floats, "draw"]  # input: the logarithm of a uniform number
    momenta: Axes[Floats, "draw", "coordinate"]  # input
    positions: Axes[Floats, "draw", "coordinate"]  # the first row of this and the following is where the chain starts
    forces: Axes[Floats, "draw", "coordinate"]  # the gradient of DENSITY
    figures: Axes[Floats, "draw", "figure"]  # DENSITY is ln(p / q) but for a constant, or without steps ln p
    points: Axes[Floats, "draw", "engine coordinate"]  # those that the density does not set are input
    scratch: Axes[Floats, 2, "coordinate"]


CHUNK = 4  # the 64-bit words of one vector


class FitchTree(NamedTuple):
    """A node has three ports, numbered 3 * node + k (a tip uses the first), and an edge links two ports.

    A port's view describes the part of the tree on its own side: here by its parsimony state sets.
    """

    views: Axes[Bits, "view", "chunk", "state and word"]  # the tips' first, then one per inner port
    links: Axes[Indices, "port"]  # the port at the other end of its edge
    stack: Axes[Indices, "entry", 3]  # scratch
    taxa: int
    lanes: Lanes = ()


UNIT_PATTERNS = 256


class Partials(NamedTuple):
    """Partial likelihoods on a tree that keeps changing. Nodes, ports and views are as in `FitchTree`."""

    links: Axes[Indices, "port"]
    lengths: Axes[Floats, "port"]  # of its edge
    facing: Axes[Indices, "node"]  # the port whose view is stored, or -1
    stack: Axes[Indices, "entry"]
    codes: Axes[Bytes, "taxon", "pattern"]  # under +ASC the constant patterns come last
    weights: Axes[Floats, "term"]  # a term is an observed pattern, or Lewis's correction; equal weights lie together
    invariant: Axes[Floats, "term"]  # its likelihood in the invariant class, times pinv
    partials: Axes[Floats, "row", "class", "lane"]  # a row per inner node and pattern, and then one per code
    exponents: Axes[Int32s, "inner node", "pattern"]  # the true view is the stored one times 2 ** exponent
    basis: Axes[Floats, 2, "lane", "lane"]  # U and V of Q = U diag(values) V, transposed; the first value is 0
    speeds: Axes[Floats, "class", "lane"]  # the eigenvalues times the class's rate
    mixture: Axes[Floats, "class"]
    carriers: Axes[Floats, 2, "class", "lane", "lane"]  # scratch: from the eigenbasis to the far end of an edge
    tips: Axes[Floats, 2, "code", "class", "lane"]  # scratch: each code's view, carried over an edge
    factors: Axes[Floats, 3, "class", "lane"]  # scratch
    terms: Axes[Floats, "pattern", "class", "lane"]  # the edge in focus has likelihood sum(terms exp(speeds t)) ...
    constants: Axes[Floats, "term"]  # ... plus this
    sums: Axes[Floats, "unit", 8]  # of each unit's terms, a cache line apart
    board: Axes[Indices, "entry"]  # a unit is UNIT_PATTERNS patterns
    passes: Axes[Indices, 1]  # counts the passes over the patterns
    lanes: Lanes = ()


LNL, MOVES = 0, 1  # the entries of `SprSearch.status`


class SprSearch(NamedTuple):
    """A search by subtree pruning and regrafting."""

    views: Partials
    fitch: FitchTree  # the same tree with the same ports, but without the moves that are only on trial
    ports: Axes[Indices, "inner port"]  # of the starting tree, each after the two whose views make its own
    pending: Axes[Bools, "port"]  # whether its moves are still to be tried
    targets: Axes[Indices, "place"]  # the shortlist for one subtree, each as the port at the place's far end
    costs: Axes[Floats, "place"]  # by parsimony
    distances: Axes[Floats, "step"]  # scratch: the substitutions on the way to a place
    status: Axes[Floats, 2]
    sites: float


class Bionj(NamedTuple):
    distances: Axes[Floats, "node", "node"]
    variances: Axes[Floats, "node", "node"]
    sums: Axes[Floats, "node"]
    joined: Axes[Floats, 2, 2]  # output: each node of the pair, and its branch length


# The functions in `kernels/` that Python calls, and their arguments. The slowest to compile come first.
ASCEND = Kernel("objective.ascend", Objective, Lbfgs, int)
REARRANGE = Kernel("moves.rearrange", SprSearch, int, int)
IMPROVE = Kernel("parsimony.improve", FitchTree, int, int, int)
CLIMB = Kernel("categories.climb", RateSearch, int)
NUMBER_ROWS = Kernel("rows.number_rows", RowScratch, int, int)
SAMPLE = Kernel("sampler.sample", Objective, Density, Chain, int, int, usual=False)
DRIVE = Kernel("lbfgs.drive", Lbfgs, int, usual=False)
JOIN_CLOSEST = Kernel("bionj.join_closest", Bionj, int, usual=False)
