"""Where a result goes: the output options, their check before any work, and the writing."""

import os
from collections.abc import Callable, Container, Iterable
from functools import partial, wraps
from types import ModuleType
from typing import Any, NamedTuple

import click

import phylosel
from phylosel.cli.options import PATH, Decorator, combine
from phylosel.cli.process import printable, warn
from phylosel.errors import InputError, OptionError
lazy from phylosel.io.replacing import PAGE, RESULT, TABLE, TREE, OutputFile

force_option = click.option("--force", is_flag=True, help="Let an output replace a file that phylosel did not write.")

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
_SCHEME_FILES = {
    "json": _FILES["json"],
    "tsv": "Write the table of subsets.",
    "html": _FILES["html"],
    "tree-out": "Write the tree as Newick. For any of these, - is standard output.",
}
_SCHEME_DETAILS = {"tables": "Also print each subset's estimates and runners-up."}
SCHEME_OUTPUTS = (*_SCHEME_FILES, *_SCHEME_DETAILS)
_COMPARISON_FILES = {"json": _FILES["json"], "tsv": "Write the table of kinds. For either, - is standard output."}
COMPARISON_OUTPUTS = tuple(_COMPARISON_FILES)
_TREES = {"tree-out": "tree", "averaged-tree-out": "averaged_tree"}  # the attribute that each writes


class Outputs(NamedTuple):
    paths: dict[str, str]  # by option
    details: tuple[str, ...]
    force: bool

    def file(self, option: str) -> OutputFile:
        kind = {"json": RESULT, "tsv": TABLE, "html": PAGE, "tree-out": TREE, "averaged-tree-out": TREE}[option]
        return OutputFile(self.paths[option], kind, self.force)

    def check(self, inputs: Iterable[str]) -> None:
        """Refuse now what could not be written later, or would overwrite an input, another output or a user's file."""
        inputs = list(inputs)
        taken: dict[str, str] = {}
        for option, path in self.paths.items():
            place = "standard output" if path == _STANDARD_OUTPUT else os.path.realpath(path)
            if taken.setdefault(place, option) != option:
                raise OptionError(f"--{taken[place]} and --{option} cannot both write to {place}")
            if path != _STANDARD_OUTPUT:
                self.file(option).check(inputs)
        if self.details and "standard output" in taken:
            raise OptionError(f"--{self.details[0]} prints to standard output, which --{taken['standard output']} uses")

    def unfit(self, allowed: Container[str]) -> str | None:
        """The first option in use that this kind of result does not have."""
        return next((name for name in (*self.paths, *self.details) if name not in allowed), None)

    def write(self, result: Any, writers: ModuleType = phylosel, **settings: dict[str, Any]) -> None:
        """Files come first, so that a reader who leaves the pipe early loses none of them.

        One that is refused only now, such as a tree that differs from the one in its file, costs no other output.
        `writers` has `to_text`, and a `to_FORMAT` for each format in use, which gets that format's `settings`.
        """

        def render(option: str) -> bytes:
            if option in _TREES:
                source = option == "averaged-tree-out" and getattr(result, "bayes", None)
                return f"{getattr(source or result, _TREES[option])}\n".encode()
            return getattr(writers, f"to_{option}")(result, **settings.get(option, {}))

        piped, refusals = None, []
        for option, path in self.paths.items():
            if path == _STANDARD_OUTPUT:
                piped = option
                continue
            try:
                self.file(option).write(render(option))
            except InputError as refusal:
                refusals.append(str(refusal))
        for warning in result.warnings:
            warn(warning)
        if piped:
            click.echo(render(piped), nl=False)
        else:
            text = writers.to_text(result, self.details) if self.details else writers.to_text(result)
            answer, _, rest = printable(text).partition("\n")
            click.echo(f"{click.style(answer, bold=True)}\n{rest}", nl=False)
        if refusals:
            raise InputError("\n".join(refusals))


def deliver(file: OutputFile, content: bytes | str, warnings: Iterable[str] = ()) -> None:
    """For a command whose output goes to one file or else to standard output."""
    for warning in warnings:
        warn(warning)
    if file.path == _STANDARD_OUTPUT:
        click.echo(content, nl=False)
    else:
        file.write(content)


def _gather(details: dict[str, str], files: dict[str, str], command: Callable[..., None]) -> Callable[..., None]:
    """Adds the output options, and hands them to the command as `outputs`."""

    @wraps(command)
    def gathered(**values: Any) -> None:
        paths = {option: values.pop(option.replace("-", "_")) for option in files}
        chosen = tuple(name for name in details if values.pop(name))
        named = {option: path for option, path in paths.items() if path is not None}
        outputs = Outputs(named, chosen, values.pop("force"))
        command(outputs=outputs, **values)

    options: list[Decorator] = [click.option(f"--{name}", is_flag=True, help=text) for name, text in details.items()]
    options += [click.option(f"--{name}", type=PATH, help=text) for name, text in files.items()]
    return combine(*options, force_option)(gathered)


output_options = partial(_gather, _DETAILS, _FILES)
scheme_output_options = partial(_gather, _SCHEME_DETAILS, _SCHEME_FILES)
comparison_output_options = partial(_gather, {}, _COMPARISON_FILES)
