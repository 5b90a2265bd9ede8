"""Run the programs that exports are written for, and read their log-likelihoods."""

import os
import re
import shutil
import subprocess
import sys

import pytest

import phylosel
from phylosel.exports import export
from phylosel.exports.iqtree import executable
from phylosel.io.by_products import OUTPUT_FOLDER

_ENVIRONMENT = os.environ | {
    "PHYMLMPI": "no",  # or Debian's `phyml` wrapper starts MPI
    "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),  # for `phylosel convert`
}
_IQTREE_SETTINGS = "-te ours.nwk -keep-ident -T 1 -seed 1"
_RAXML_NG_SETTINGS = "--evaluate --tree ours.nwk --lh-epsilon 0.001 --threads 1 --seed 1"


def needs(program):
    program = executable() if program == "iqtree" else program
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


def follow(command, directory):
    """Run a printed command in a shell, as a user would. Returns what it printed, and then its reports."""
    shutil.rmtree(directory / OUTPUT_FOLDER, ignore_errors=True)
    output = run(["sh", "-c", command], directory)
    return output + "".join(path.read_text() for path in (directory / OUTPUT_FOLDER).glob("*.iqtree"))


def _command(selection, program, directory, fixed):
    (directory / "ours.nwk").write_text(selection.tree)
    return export(selection, program, fixed=fixed).text


def _whole_file(selection, program, fixed):
    return phylosel.export(selection, program, fixed=fixed, with_data=True).text


def iqtree_lnl(selection, directory, fixed=True):
    """With `fixed`, at our branch lengths; otherwise after optimising all but the topology."""
    held = "-blfix -blmin 1e-9" if fixed else "--epsilon 0.0001"
    output = follow(f"{_command(selection, 'iqtree', directory, fixed)} {held} {_IQTREE_SETTINGS}", directory)
    return _found(r"Log-likelihood of the tree: (\S+)", output)


def phyml_lnl(selection, directory, fixed=True):
    """On our topology. Whatever the command leaves open is optimised."""
    command = _command(selection, "phyml", directory, fixed).replace(" -o tl", " -o l")
    output = follow(f"{command} -u ours.nwk -b 0 --r_seed 1 --leave_duplicates", directory)
    return _found(r"Log likelihood of the current tree: (-[\d]+\.\d+)", output)


def raxml_lnl(selection, directory):
    """After optimising all but the topology."""
    output = follow(f"{_command(selection, 'raxml', directory, False)} -f e -t ours.nwk -e 0.001 -T 2", directory)
    return _found(r"Final GAMMA +likelihood: (\S+)", output)


def raxml_ng_lnl(selection, directory, fixed=True):
    """With `fixed`, at our branch lengths; otherwise after optimising all but the topology."""
    held = "--opt-branches off --blmin 1e-9" if fixed else ""
    output = follow(f"{_command(selection, 'raxml-ng', directory, fixed)} {held} {_RAXML_NG_SETTINGS}", directory)
    return _found(r"Final LogLikelihood: (\S+)", output)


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
    text = _whole_file(selection, "beast2", fixed)
    if fixed:
        ours = f'spec="TreeParser" IsLabelledNewick="true" adjustTipHeights="false" newick="{selection.tree}"'
        text = text.replace('spec="ClusterTree" clusterType="upgma"', ours)
    return beast_start(text, directory)


def beast_start(text, directory):
    (directory / "run.xml").write_text(text.replace('chainLength="10000000"', 'chainLength="1000"'))
    output = run(["beast2-mcmc", "-java", "-overwrite", "-seed", "1", "run.xml"], directory)
    assert "End likelihood" in output, output[-2000:]
    return _found(r"\n0\t\S+\t(\S+)", (directory / "run.log").read_text())


def _positional(newick):
    return re.sub(r"(?<=:)[^,)]+", lambda length: f"{float(length[0]):.12f}", newick)


def _scheme_command(result, program, directory, fixed):
    exported = export(result, program, fixed=fixed)
    file, command = re.fullmatch("Save this as (\\S+) and run: (.*)", exported.notes[-1]).groups()
    (directory / file).write_text(exported.text + "\n")
    (directory / "ours.nwk").write_text(result.tree)
    return command


def iqtree_scheme(result, directory, fixed=False, epsilon="0.001"):
    """lnL and K of an exported scheme on our tree, after optimising all but the topology."""
    command = _scheme_command(result, "iqtree", directory, fixed)
    report = follow(f"{command} --epsilon {epsilon} {_IQTREE_SETTINGS}", directory)
    return _found(r"Log-likelihood of the tree: (\S+)", report), _found(r"free parameters.*: (\d+)", report)


def raxml_ng_scheme(result, directory, fixed=False):
    """lnL of an exported scheme on our tree, after optimising all but the topology."""
    output = follow(f"{_scheme_command(result, 'raxml-ng', directory, fixed)} {_RAXML_NG_SETTINGS}", directory)
    return _found(r"Final LogLikelihood: (\S+)", output)


def mrbayes_scheme(whole_file, directory):
    """What MrBayes prints for a short chain."""
    chain = "set nowarn=yes; mcmc nruns=1 nchains=1 ngen=20 samplefreq=10"
    (directory / "run.nex").write_text(re.sub(r"(?s)mcmc ngen.*sumt", chain, whole_file))
    output = run(["mb", "run.nex"], directory)
    assert "Analysis completed" in output, output[-2000:]
    return output
