import json
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from phylosel.errors import OptionError
from phylosel.options import Options


def test_values_are_normalised_to_plain_hashable_ones():
    options = Options(
        schemes="203",
        rates=["g", " i+r"],
        frequencies=("ML",),
        matrices=["LG", Path("own/m.dat")],
        tree=Path("a.nwk"),
        seed=np.int64(3),
        confidence=np.float32(0.5),
        program="IQ-TREE",
        criterion="AICc",
    )
    expected = {"schemes": 203, "rates": "G,I+R", "frequencies": "ml", "matrices": "LG,own/m.dat", "tree": "a.nwk"}
    expected |= {"seed": 3, "confidence": 0.5, "program": "iqtree", "criterion": "aicc"}
    saved = json.loads(json.dumps(asdict(options)))
    assert {name: saved[name] for name in expected} == expected
    assert {options, Options(**saved), replace(options)} == {options}


def test_a_path_is_a_file_even_if_a_method_has_its_name():
    assert (Options(tree="ML").tree, Options(tree=Path("ml")).tree) == ("ml", "./ml")


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"schemes": 4}, "--schemes must be one of 3, 5, 7, 11, 203, not 4"),
        ({"criterion": "hqc"}, "bic, aic, aicc, dt"),
        ({"datatype": None}, "auto, dna, protein"),
        ({"program": "garli"}, "--for must be one of iqtree"),
        ({"frequencies": "ml,flat"}, "equal, ml, counted, model"),
        ({"rates": "E,X"}, "'X' is unknown"),
        ({"rates": "G+R"}, "unknown"),
        ({"rates": "G+ASC"}, "unknown"),
        ({"rates": "G1"}, "from 2 to 64"),
        ({"rates": " , "}, "one or more"),
        ({"rates": 4}, "one or more"),
        ({"rates": "I,I+G", "asc": True}, "leaves no model"),
        ({"matrices": [Path("a,b.dat")]}, "no comma"),
        ({"confidence": 95}, "at most 1"),
        ({"confidence": float("nan")}, "fraction"),
        ({"lrt_level": 1}, "below 1"),
        ({"lrt_order": "freq,kappa"}, "titv"),
        ({"lrt_order": "freq,freq"}, "at most once"),
        ({"threads": 0}, "whole number"),
        ({"threads": True}, "whole number"),
        ({"seed": 1.5}, "whole number"),
        ({"asc": "no"}, "True or False"),
        ({"tree": ""}, "parsimony"),
        ({"drop_constant": True}, "needs --asc"),
    ],
)
def test_a_bad_value_is_refused_with_what_is_allowed(values, message):
    with pytest.raises(OptionError, match=message):
        Options(**values)


def test_options_need_no_numpy():
    code = "import sys, phylosel.options as o; o.Options(rates='G'); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
