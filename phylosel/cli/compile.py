"""phylosel compile"""

import click

from phylosel.engine import kernel_cache
from phylosel.engine.native import WIDTHS
from phylosel.engine.records import ASCEND, Kernel
from phylosel.errors import InputError


@click.command()
def command() -> None:
    """Compile all kernels into the cache, so that no later run has to: for a container image or a shared installation.

    PHYLOSEL_CACHE_DIR chooses the folder, which is printed. Later runs only need to read it.
    """
    variants = [kernel.variant(width) for kernel in Kernel.all.values() for width in WIDTHS[:-1]]
    variants.append(ASCEND.variant(WIDTHS[-1]))  # for codons
    kernel_cache.compile_missing(variants)
    folder = kernel_cache.cache_folder()
    if not all(map(kernel_cache.stored, variants)):
        raise InputError(f"{folder}: the kernels cannot be saved there. Set PHYLOSEL_CACHE_DIR to a writable folder.")
    click.echo(folder)
