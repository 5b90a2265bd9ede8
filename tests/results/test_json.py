"""The result JSON. Running this file as a script writes docs/result.schema.json anew."""

import json
import random
from pathlib import Path

import jsonschema
import msgspec
import numpy as np
import pytest
from worked import EXAMPLES, made_fit, ranked, under_truth

from phylosel.errors import InputError
from phylosel.ranking.conclusions import rerank
from phylosel.reports.html import to_html
from phylosel.reports.terminal import DETAILS, to_text
from phylosel.reports.tsv import to_tsv
from phylosel.results.document import Result
from phylosel.results.json import from_json, read_result, to_json

SCHEMA = Path(__file__).parents[2] / "docs" / "result.schema.json"


def current_schema():
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Result)}


def saved(selection):
    return json.loads(to_json(selection), parse_constant=pytest.fail)


def test_the_schema_file_is_current():
    def fields(schema):
        return {name: list(part["properties"]) for name, part in schema["$defs"].items()}

    assert fields(json.loads(SCHEMA.read_text())) == fields(current_schema()), f"run: python {__file__}"


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_result_meets_the_schema_and_reopens_whole(example):
    selection = EXAMPLES[example]()
    jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text())).validate(saved(selection))
    reopened = from_json(to_json(selection))
    assert reopened == selection
    assert [fit.model.family for fit in reopened.models] == [fit.model.family for fit in selection.models]
    assert to_json(rerank(reopened)) == to_json(selection)


def test_the_fixed_fields():
    document = saved(ranked([made_fit("HKY+I", np.float64(-100))], sites=10))
    assert document["schema_version"] == 1
    size = {"taxa": 4, "sites": 10, "sample_size": 10, "patterns": 5, "identical": 0}
    assert document["alignment"] == {**size, "datatype": "dna", "names": list("abcd"), "frame": None}
    assert document["tree"] == "(a:0.1,b:0.2,(c:0.3,d:0.4):0.5);"
    assert document["best"] == {"aic": "HKY+I", "aicc": None, "bic": "HKY+I", "dt": "HKY+I", "hlrt": None, "dlrt": None}
    expected = {
        **{"name": "HKY+I", "scheme": "010010", "frequency_mode": "ml", "lnl": -100, "k": 10},
        **{"aic": 220, "aicc": None, "bic": 200 + 10 * np.log(10), "dt": 0, "pinv": 0.2, "alpha": None},
        **{"exchangeabilities": [1, 2, 1, 1, 2, 1], "frequencies": [0.1, 0.2, 0.3, 0.4]},
        **{"category_rates": [1], "category_weights": [1], "branch_lengths": [0.1, 0.2, 0.3, 0.4, 0.5]},
    }
    assert {name: document["models"][0][name] for name in expected} == expected


def test_only_run_knows_the_path():
    first, second = (saved(ranked([made_fit("JC", -1)], source=name)) for name in ("a.fa", "b\udcff.fa"))
    assert (first.pop("run")["input"], second.pop("run")["input"]) == ("a.fa", "b\\udcff.fa")
    assert first == second


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda d: d.pop("tree"), "missing required field `tree`"),
        (lambda d: d.update(schema_version=2), "schema_version is 2"),
        (lambda d: d.update(tree="(a:1,b:1,(c:1,x:1):1);"), "tips are not the alignment's names"),
        (lambda d: d["models"][1].update(lnl="high"), r"\$.models\[1\].lnl"),
        (lambda d: d["models"][1].update(lnl=-5), "lnl, k, bic and branches of model .* disagree"),
        (lambda d: d["models"][0].update(scheme="543210"), "unknown scheme"),
        (lambda d: d["models"][0].update(name="JC; rm"), "has the scheme, frequencies and rates of HKY"),
        (lambda d: d["models"][0]["frequencies"].pop(), "needs 4 frequencies"),
        (lambda d: d["models"][0]["rate_model"].update(categories=65), "must have 1 to 64 rate categories"),
        (lambda d: d["alignment"].update(sample_size=-1), "`sample_size` must be from 1"),
        (lambda d: d["models"].pop(), "ranking does not match"),
        (lambda d: d["run"]["options"].update(confidence=95), "--confidence must be"),
    ],
)
def test_damage_is_named(damage, message):
    document = saved(under_truth("HKY", schemes=3))
    damage(document)
    with pytest.raises(InputError, match=f"^old.json: not a usable phylosel result: .*{message}"):
        from_json(json.dumps(document), "old.json")


@pytest.mark.parametrize(
    "content", [b"", b">a\nACGT\n", b'{"schema_version": 1, "al', b"[1]", b'{"a":' * 10**5, b'"\xff"'], ids=range(6)
)
def test_other_files_are_refused(tmp_path, content):
    (tmp_path / "x.json").write_bytes(content)
    with pytest.raises(InputError, match=r"x\.json: not a usable phylosel result"):
        read_result(tmp_path / "x.json")


def places(document):
    found, pending = [], [document]
    for part in pending:
        for key in part if isinstance(part, dict) else range(len(part))[:3]:
            found.append((part, key))
            if isinstance(part[key], dict | list):
                pending.append(part[key])
    return found


def test_any_single_change_is_refused_or_harmless():
    generator, refused = random.Random(1), 0
    original = to_json(under_truth("HKY+G4", models="JC,HKY+G4,GTR+I+R2"))
    for _ in range(400):
        document = json.loads(original)
        part, key = generator.choice(places(document))
        part[key] = generator.choice([None, 0, -1, 1, 1e308, 10**30, "", "x", "(a,b);", [], {}, True])
        try:
            selection = from_json(json.dumps(document))
        except InputError:
            refused += 1
        else:
            assert to_text(selection, DETAILS) and to_tsv(selection) and to_html(selection)
            assert rerank(selection, criterion="dt").models
    assert 200 < refused < 400


if __name__ == "__main__":
    SCHEMA.write_text(json.dumps(current_schema(), indent=2) + "\n")
