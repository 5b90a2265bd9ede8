"""What a kind of substitution model must tell the rest of the program. `names.FAMILIES` lists the kinds."""

from collections.abc import Callable, Sequence
from typing import ClassVar, Literal, NamedTuple, Self

from phylosel.data.alphabet import Alphabet
from phylosel.models.parameters import Block, Values
lazy from phylosel.models.estimates import Estimates

FrequencyMode = Literal["equal", "ml", "counted", "model"]

type Reading = Callable[[Estimates], float]  # as an alias, it does not import NumPy

_FREQUENCY_SUFFIXES = {"equal": "+FQ", "ml": "+FO", "counted": "+F", "model": ""}


class Design(NamedTuple):
    """The exchangeability of a pair of states is its base times, for each of its terms, parameter ** power.

    Pairs are counted along the upper triangle, row by row. GTR, Mk, empirical matrices and the mechanistic codon
    models all have this form, so one kernel serves them.
    """

    base: Values
    terms: tuple[tuple[int, int, float], ...] = ()  # the pair, the index in the family's block, and the power


class Derived(NamedTuple):
    """A quantity that is averaged across models, besides the parameters themselves."""

    name: str
    value: Reading
    place: int | None = None  # in the family's block, if that one value is all that it depends on


class Family:
    """A pattern of exchangeabilities, such as HKY's or LG's. A subclass is also a frozen struct.

    The members of one subclass have blocks of the same shape, which differ only in their ties. So one member can start
    from the estimates and the curvature of another.
    """

    __slots__ = ()

    alphabet: Alphabet
    datatype: ClassVar[str] = ""  # the alphabet's name, if members differ in their alphabet: see `on`
    frequency_modes: tuple[FrequencyMode, ...]  # a bare name has the first
    fast_sets: ClassVar[tuple[tuple[int, ...], ...]] = ((),)  # indices in the block of rates that saturate first
    name: str  # `scheme` in results

    @classmethod
    def parse(cls, word: str) -> tuple[Self, FrequencyMode] | None:
        """The member that the first word of a model's name stands for, if any, and the frequencies that it implies."""
        raise NotImplementedError

    @classmethod
    def spellings(cls) -> str:
        """What `parse` takes, for the message about an unknown name."""
        raise NotImplementedError

    @classmethod
    def candidates(cls, schemes: int, matrices: Sequence[Family]) -> Sequence[Family]:
        """The members that are tried under `--schemes` and `--matrices`. None by default."""
        return ()

    def on(self, alphabet: Alphabet) -> Family | None:
        """Itself for data in that alphabet, if it suits them."""
        return self if alphabet == self.alphabet else None

    def counting(self, word: str) -> Family | None:
        """Itself with frequencies that are counted in the way that a term such as F3X4 names."""
        return None

    @property
    def usual_modes(self) -> tuple[FrequencyMode, ...]:
        """Those among the candidates."""
        return self.frequency_modes[:2]

    @property
    def design(self) -> Design:
        raise NotImplementedError

    def base(self, frequencies: Values) -> Values:
        """That of `design`, unless it depends on the frequencies. Those then cannot be estimated."""
        return self.design.base

    def counted(self, shares: Values) -> Values:
        """The frequencies of the mode "counted", from each state's share of the data."""
        return shares

    @property
    def counted_parameters(self) -> int | None:
        """What those add to K, if they are a whole that reports do not list one by one."""
        return None

    @property
    def block(self) -> Block | None:
        """The parameters that `design` refers to, with a `Log` transform."""
        return None

    @property
    def own_frequencies(self) -> Values | None:
        """Those of the mode "model", which also stand in for any that a simulation is not given."""
        return None

    @property
    def derived(self) -> tuple[Derived, ...]:
        return ()

    @property
    def hypotheses(self) -> frozenset[str] | None:
        """The nulls of the likelihood-ratio tests that it gives up. None keeps it out of those tests."""
        return frozenset()

    @property
    def single_rate(self) -> bool:
        """Whether all changes share one rate, where richer members tell them apart."""
        return False

    def label(self, mode: FrequencyMode) -> str:
        """A model's name, without its rate model."""
        return self.name if mode == self.frequency_modes[0] else self.name + _FREQUENCY_SUFFIXES[mode]

    def nested_in(self, other: Family) -> bool:
        """Only ever true within one subclass."""
        return self == other

    def richest(self) -> Family:
        """The member that contains this one and its relatives. The search for their optima starts from it."""
        return self
