"""Where a result goes: the output options, their check before any work, and the writing."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from phylosel.cli.options import PATH, Decorator, combine
from phylosel.cli.process import printable, warn
from phylosel.errors import OptionError

if TYPE_CHECKING:
    from phylosel.results import Selection

_STANDARD_OUTPUT = "-"
_FILES = {
    "json": "Save the whole result, for `report`, `export` and scripts.",
    "tsv": "Write the table of all models.",
    "html": "Write a self-contained report.",
    "tree-out": "Write the selected model's tree as Newick.",
    "averaged-tree-out": "Write the model-averaged tree as Newick. For any of these, - is standard output.",
}
_DETAILS = {
    "tables": "Also print every model under every criterion.",
    "tests": "Also print every likelihood-ratio test.",
    "averages": "Also print parameter importances and model averages.",
}


@dataclass(frozen=True)
class Outputs:
    paths: dict[str, str]  # by option
    details: tuple[str, ...]

    def check(self, inputs: Iterable[str]) -> None:
        """Refuse now what could not be written later, or would overwrite an input or another output."""
        from phylosel.formats.output import check_writable

        inputs = list(inputs)
        taken: dict[str, str] = {}
        for option, path in self.paths.items():
            place = "standard output" if path == _STANDARD_OUTPUT else os.path.realpath(path)
            if taken.setdefault(place, option) != option:
                raise OptionError(f"--{taken[place]} and --{option} cannot both write to {place}")
            if path != _STANDARD_OUTPUT:
                check_writable(path, inputs)
        if self.details and "standard output" in taken:
            raise OptionError(f"--{self.details[0]} prints to standard output, which --{taken['standard output']} uses")

    def write(self, selection: "Selection") -> None:
        """Files come first, so that a reader who leaves the pipe early loses none of them."""
        from phylosel.formats.output import write_atomically

        piped = None
        for option, path in self.paths.items():
            if path == _STANDARD_OUTPUT:
                piped = option
            else:
                write_atomically(path, _render(option, selection))
        for warning in selection.warnings:
            warn(warning)
        if piped:
            click.echo(_render(piped, selection), nl=False)
        else:
            from phylosel.report.terminal import to_text

            answer, _, rest = printable(to_text(selection, self.details)).partition("\n")
            click.echo(f"{click.style(answer, bold=True)}\n{rest}", nl=False)


def _render(option: str, selection: "Selection") -> bytes:
    if option == "json":
        from phylosel.report.json import to_json

        return to_json(selection)
    if option == "tsv":
        from phylosel.report.tsv import to_tsv

        return to_tsv(selection)
    if option == "html":
        from phylosel.report.html import to_html

        return to_html(selection)
    return f"{selection.tree if option == 'tree-out' else selection.averaged_tree}\n".encode()


def output_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the output options, and hands them to the command as `outputs`."""

    @wraps(command)
    def gathered(**values: Any) -> None:
        paths = {option: values.pop(option.replace("-", "_")) for option in _FILES}
        details = tuple(name for name in _DETAILS if values.pop(name))
        command(
            outputs=Outputs({option: path for option, path in paths.items() if path is not None}, details), **values
        )

    options: list[Decorator] = [click.option(f"--{name}", is_flag=True, help=text) for name, text in _DETAILS.items()]
    options += [click.option(f"--{name}", type=PATH, help=text) for name, text in _FILES.items()]
    return combine(*options)(gathered)
