"""The next program's command as a report shows it, where a refusal is a note and not an error."""

from typing import NamedTuple

from phylosel.errors import PhyloselError
from phylosel.report.export import PROGRAMS, export
from phylosel.results import Selection


class Handover(NamedTuple):
    title: str
    text: str  # empty if the program can express none of the models
    notes: tuple[str, ...]


def handover(selection: Selection, program: str) -> Handover:
    try:
        exported = export(selection, program)
    except PhyloselError as refusal:
        return Handover(PROGRAMS[program], "", (str(refusal),))
    return Handover(PROGRAMS[program], exported.text, exported.notes)
