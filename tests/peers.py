"""Run the programs that exports are written for, and read their log-likelihoods."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

import phylosel
from phylosel.formats.alignment import read_alignment
from phylosel.reports.export import export
from phylosel.reports.partition.export import export_scheme

# Without this, Debian's `phyml` wrapper starts MPI.
_ENVIRONMENT = os.environ | {"PHYMLMPI": "no"}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def run(command, directory):
    done = subprocess.run(
        command,
        cwd=directory,
        env=_ENVIRONMENT,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=300,
    )
    assert done.returncode == 0, done.stdout[-2000:]
    return done.stdout


def _found(pattern, text):
    match = re.search(pattern, text)
    assert match, text[-2000:]
    return float(match[1])


def _command(selection, program, directory, fixed):
    """The exported command's words, after any conversion that it starts with."""
    (directory / "ours.nwk").write_text(selection.tree)
    *conversion, command = export(selection, program, fixed=fixed).text.split(" && ")
    if conversion:
        from click.testing import CliRunner

        from phylosel.cli import main

        assert CliRunner().invoke(main, shlex.split(conversion[0])[1:]).exit_code == 0
    return shlex.split(command)


def _whole_file(selection, program, fixed):
    return export(selection, program, fixed=fixed, alignment=read_alignment(selection.alignment.source)).text


def iqtree_lnl(selection, directory, fixed=True):
    """With `fixed`, at our branch lengths; otherwise after optimising all but the topology."""
    held = ["-blfix", "-blmin", "1e-9"] if fixed else ["--epsilon", "0.0001"]
    settings = ["-te", "ours.nwk", *held, "-keep-ident", "-T", "1", "-seed", "1", "-redo", "--prefix", "iqtree"]
    run([*_command(selection, "iqtree", directory, fixed), *settings], directory)
    return _found(r"Log-likelihood of the tree: (\S+)", (directory / "iqtree.iqtree").read_text())


def phyml_lnl(selection, directory, fixed=True):
    """On our topology. Whatever the command leaves open is optimised."""
    command = _command(selection, "phyml", directory, fixed)
    command[-1] = "lr"
    output = run([*command, "-u", "ours.nwk", "-b", "0", "--r_seed", "1", "--leave_duplicates"], directory)
    return _found(r"Log likelihood of the current tree: (-[\d]+\.\d+)", output)


def raxml_lnl(selection, directory):
    """After optimising all but the topology."""
    output = run(
        [*_command(selection, "raxml", directory, False), "-f", "e", "-t", "ours.nwk", "-e", "0.001", "-T", "2"],
        directory,
    )
    return _found(r"Final GAMMA +likelihood: (\S+)", output)


def mrbayes_lnl(selection, directory, fixed=True):
    """At the start of a short chain from our tree."""
    chain = "mcmcp nruns=1 nchains=1; startvals tau=ours v=ours; mcmc ngen=20 samplefreq=10"
    tree = f"begin trees; tree ours = [&U] {_positional(selection.tree)} end;\n"
    text = _whole_file(selection, "mrbayes", fixed).replace("begin mrbayes;", tree + "begin mrbayes; set nowarn=yes;")
    (directory / "run.nex").write_text(re.sub(r"(?s)mcmc ngen.*sumt", chain, text))
    output = run(["mb", "run.nex"], directory)
    assert "Analysis completed" in output, output[-2000:]
    return _found(r"Chain 1 -- (-[\d.]+)", output)


def beast_lnl(selection, directory, fixed=True):
    """At the start of a short chain: from our tree with `fixed`, and otherwise of the file as it was exported."""
    text = _whole_file(selection, "beast2", fixed).replace('chainLength="10000000"', 'chainLength="1000"')
    if fixed:
        ours = f'spec="TreeParser" IsLabelledNewick="true" adjustTipHeights="false" newick="{selection.tree}"'
        text = text.replace('spec="ClusterTree" clusterType="upgma"', ours)
    (directory / "run.xml").write_text(text)
    output = run(["beast2-mcmc", "-java", "-overwrite", "-seed", "1", "run.xml"], directory)
    assert "End likelihood" in output, output[-2000:]
    return _found(r"\n0\t\S+\t(\S+)", (directory / "run.log").read_text())


def _positional(newick):
    return re.sub(r"(?<=:)[^,)]+", lambda length: f"{float(length[0]):.12f}", newick)


def iqtree_scheme(result, directory, fixed=False, epsilon="0.001"):
    """lnL and K of an exported scheme on our tree, after optimising all but the topology."""
    exported = export_scheme(result, "iqtree", fixed=fixed)
    (directory / "scheme.nex").write_text(exported.text + "\n")
    (directory / "ours.nwk").write_text(result.tree)
    settings = ["-te", "ours.nwk", "--epsilon", epsilon, "-keep-ident", "-T", "1", "-seed", "1", "--prefix", "iqtree"]
    (directory / "RESULT.json").write_bytes(phylosel.to_json(result))
    command = (
        exported.notes[-1].partition(" run: ")[2].replace("phylosel export", f"{sys.executable} -m phylosel export")
    )
    run(["sh", "-c", f"{command} {shlex.join(settings)} -redo"], directory)
    report = (directory / "iqtree.iqtree").read_text()
    return _found(r"Log-likelihood of the tree: (\S+)", report), _found(r"free parameters.*: (\d+)", report)


def mrbayes_scheme(whole_file, directory):
    """What MrBayes prints for a short chain."""
    chain = "set nowarn=yes; mcmc nruns=1 nchains=1 ngen=20 samplefreq=10"
    (directory / "run.nex").write_text(re.sub(r"(?s)mcmc ngen.*sumt", chain, whole_file))
    output = run(["mb", "run.nex"], directory)
    assert "Analysis completed" in output, output[-2000:]
    return output
