"""PAML's codeml, on one of our codon fits."""

import re
import subprocess

from phylosel.data.coding import to_bases, to_codons
from phylosel.io.alignment import read_alignment
from phylosel.io.fasta import letters_of
from phylosel.io.newick import read_own_tree, write_newick

_FREQUENCIES = {"GY+F1X4": 1, "GY+F3X4": 2, "GY": 3, "MGK+F1X4": 4, "MGK+F3X4": 5, "MG+F1X4": 4, "MG+F3X4": 5}
_CODES = {1: 0, 2: 1}


def codeml_lnl(source, selection, folder, start="free"):
    """On our topology: from its own starting values if `start` is "free", else from ours, which "fixed" holds."""
    fit, whole = selection.winner, read_alignment(source)
    data = to_bases(to_codons(whole, fit.model.alphabet.code).without_empty_columns())
    names = [f"s{number}" for number in range(data.taxa)]
    rows = "".join(f"{name}  {row}\n" for name, row in zip(names, letters_of(data), strict=True))
    (folder / "data.phy").write_text(f"{data.taxa} {data.sites}\n{rows}")
    newick = write_newick(read_own_tree(selection.tree, whole.names), names)
    (folder / "tree.nwk").write_text(f"{data.taxa} 1\n{re.sub(':[^,)]+', '', newick) if start == 'free' else newick}\n")
    (omega, kappa, _), is_fixed = (0.4, 2, 1) if start == "free" else fit.values["codon_rates"], int(start == "fixed")
    no_kappa = fit.scheme.startswith("MG+")
    settings = {
        **{"seqfile": "data.phy", "treefile": "tree.nwk", "outfile": "out", "seqtype": 1, "model": 0, "NSsites": 0},
        **{"icode": _CODES[fit.model.alphabet.code], "CodonFreq": _FREQUENCIES[fit.scheme], "cleandata": 0, "ncatG": 4},
        **{
            "fix_omega": is_fixed,
            "omega": omega,
            "fix_kappa": int(is_fixed or no_kappa),
            "kappa": 1 if no_kappa else kappa,
        },
        **{"fix_alpha": int(is_fixed or not fit.alpha), "alpha": fit.alpha or 0},
        **{"fix_blength": {"free": 0, "ours": 1, "fixed": 2}[start], "method": int(start == "ours")},
    }
    (folder / "codeml.ctl").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))
    subprocess.run(["codeml"], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    return float(re.search(r"lnL\(.*?\):\s+(\S+)", (folder / "out").read_text())[1])
