"""Fit groups of charsets on one set of branch lengths, and remember the results."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec import Struct, field

from phylosel.data.alignment import Alignment
from phylosel.data.charset import Charset
from phylosel.data.recoding import subset_states
from phylosel.data.tree import Tree
from phylosel.models.candidates import Candidates
from phylosel.partitioning.runner import Runner
from phylosel.partitioning.subsets import Screening, Shortlist, SubsetData, screen, select

Group = tuple[int, ...]  # the numbers of a subset's charsets, in rising order
Pair = tuple[Group, Group]

# Screening a pair can take less time than handing it over, so pairs go in bundles.
_BUNDLES, _LARGEST_BUNDLE = 64, 32


def union(pair: Pair) -> Group:
    return tuple(sorted(pair[0] + pair[1]))


class Supermatrix(Struct, frozen=True, eq=False):
    """The concatenated alignment, its charsets, and the models to try on them."""

    alignment: Alignment
    charsets: Sequence[Charset]
    kinds: Sequence[str]  # of the charsets. Those of one kind have the same states and candidates, and can merge.
    candidates: Mapping[str, Candidates]  # by kind
    ordered: bool = False  # as in `Options`

    @property
    def unmerged(self) -> list[Group]:
        return [(number,) for number in range(len(self.charsets))]

    def kind(self, group: Group) -> str:
        return self.kinds[group[0]]

    def candidates_for(self, group: Group) -> Candidates:
        return self.candidates[self.kind(group)]

    def columns(self, group: Group) -> Alignment:
        charsets, code = [self.charsets[number] for number in group], self.candidates_for(group).models[0].alphabet.code
        return subset_states(self.alignment, charsets, code, self.ordered).without_empty_columns()


class SubsetFitter(Struct, eq=False):
    supermatrix: Supermatrix
    runner: Runner
    tree: Tree
    branches: str
    penalty: float  # per parameter
    _shortlists: dict[Group, Shortlist] = field(default_factory=dict)
    _screenings: dict[Pair, Screening] = field(default_factory=dict)

    def subset(self, group: Group) -> SubsetData:
        return SubsetData(self.supermatrix.columns(group), self.tree, self.branches)

    def choose(self, stage: str, groups: Sequence[Group]) -> list[Shortlist]:
        """Each group's best models among all the candidates."""
        if new := [group for group in groups if group not in self._shortlists]:
            threads = max(self.runner.threads // len(new), 1)

            def prepare(group: Group) -> Callable[[], Shortlist]:
                return partial(
                    select, self.subset(group), self.supermatrix.candidates_for(group), self.penalty, threads
                )

            self._shortlists.update(zip(new, self.runner.run(stage, new, prepare, Shortlist), strict=True))
        return [self._shortlists[group] for group in groups]

    def screen(self, stage: str, pairs: Sequence[Pair]) -> list[Screening]:
        """Each pair as one subset under a rich model. Its groups must have been through `choose`."""
        if new := [pair for pair in pairs if pair not in self._screenings]:
            size = min(math.ceil(len(new) / _BUNDLES), _LARGEST_BUNDLE)
            bundles = [new[start : start + size] for start in range(0, len(new), size)]
            groups = {group for pair in new for group in pair}
            sides = {group: (self.subset(group), self._shortlists[group].richest) for group in groups}

            def prepare(bundle: list[Pair]) -> Callable[[], list[Screening]]:
                return partial(screen, [(sides[first], sides[second]) for first, second in bundle])

            for bundle, found in zip(bundles, self.runner.run(stage, bundles, prepare, list[Screening]), strict=True):
                self._screenings.update(zip(bundle, found, strict=True))
        return [self._screenings[pair] for pair in pairs]
