"""The terminal report, the TSV, and the parts of the HTML report that need no browser."""

import csv
import io
import re

import numpy as np
import pytest
from pytest import approx
from worked import EXAMPLES, made_fit, ranked, under_truth

from phylosel.ranking.conclusions import rerank
from phylosel.reports.html import figures, to_html
from phylosel.reports.html.methods import methods
from phylosel.reports.html.phylogram import phylogram
from phylosel.reports.terminal import DETAILS, to_text
from phylosel.reports.tsv import format_tsv, to_tsv


def table(data):
    return list(csv.DictReader(io.StringIO(data.decode()), delimiter="\t"))


def test_the_summary_fits_one_screen_and_leads_with_the_answer():
    lines = to_text(under_truth("TPM2uf+I+G4")).splitlines()
    assert len(lines) <= 24 and max(map(len, lines[:-2])) <= 80  # a command is never broken
    assert lines[0] == "Best model by BIC: TPM2uf+I+G4"
    picks = dict(re.findall(r"(\w+) +(\S+)", " ".join(lines[3:5])))
    assert picks == dict.fromkeys(("BIC", "AIC", "AICc", "DT", "hLRT", "dLRT"), "TPM2uf+I+G4")
    assert "&& iqtree" in lines[-2] and "&& raxml-ng" in lines[-1]


def test_details_show_every_model_test_and_average():
    selection = under_truth("HKY+G4")
    text = to_text(selection, DETAILS)
    assert len(re.findall(r"^ +\d+  \S+ +-\d", text, re.M)) == 5 + 4 * 88
    assert len(re.findall(r"(rejected|kept)$", text, re.M)) == len(selection.hlrt.tests + selection.dlrt.tests)
    assert all(f"  {average.parameter} " in text for average in selection.averages)


@pytest.mark.parametrize("example", EXAMPLES)
def test_every_shape_of_result_has_every_output(example):
    selection = EXAMPLES[example]()
    text, page = to_text(selection, DETAILS), to_html(selection).decode()
    assert text.splitlines()[0].endswith(selection.winner.name) and text.isascii()
    assert f"</small> {selection.winner.name}</h1>" in page
    assert not re.search(r"\b(None|nan|inf)\b", text + page)
    assert [row["name"] for row in table(to_tsv(selection))] == [fit.name for fit in selection.models]


def test_tsv_keeps_every_digit():
    selection = under_truth("HKY+G4")
    for row, fit in zip(table(to_tsv(selection)), selection.models, strict=True):
        assert (float(row["lnl"]), float(row["dt"]), row["alpha"]) == (fit.lnl, fit.dt, "0.5" if fit.alpha else "")


def test_text_in_a_tsv_stays_text_on_one_line():
    names = ["=1+1", "-2", " @a", "\t+b", 'say "x"', "two\r\nlines", "bad\udcff"]
    data = format_tsv(["name", "value", "absent"], [{"name": name, "value": -1.5} for name in names])
    assert len(data.splitlines()) == 1 + len(names)
    rows = table(data)
    assert [row["name"] for row in rows] == ["'=1+1", "'-2", "' @a", "' +b", 'say "x"', "two  lines", "bad\\udcff"]
    assert {(row["value"], row["absent"]) for row in rows} == {("-1.5", "")}


def test_the_drawn_rate_matrix_and_site_classes_have_mean_rate_one():
    fit = made_fit("GTR+I+G4", -1)
    q, frequencies = fit.site_classes().q[0], np.array(fit.frequencies)
    assert q.sum(axis=1) == approx(0) and frequencies @ q == approx(0) and frequencies @ q.diagonal() == approx(-1)
    assert q[0, 2] / q[0, 1] == approx(2 * 0.3 / 0.2)
    classes = figures.site_classes(fit)
    assert classes[0] == (0, 0.2, 0) and classes[-1].start + classes[-1].share == approx(1)
    assert sum(share * rate for _, share, rate in classes) == approx(1)


def test_the_heat_map_has_each_model_in_its_place():
    heat = figures.heat_map(under_truth("HKY+G4", schemes=3))
    assert [names for names, _, _ in heat.rows] == ["JC / F81", "K80 / HKY", "SYM / GTR"]
    assert [cell.name for cell in heat.rows[1][2]] == [
        b + r for b in ("K80", "HKY") for r in ("", "+I", "+G4", "+I+G4")
    ]
    assert [cell.name for _, _, cells in heat.rows for cell in cells if cell.best] == ["HKY+G4"]


def test_disagreement_is_put_in_words():
    selection = ranked([made_fit("JC", -100), made_fit("K80", -98)])
    assert figures.agreement(selection) == "4 of the 6 methods choose this model. AIC and AICc prefer K80."
    assert figures.agreement(rerank(selection, confidence=0.5)).endswith("which lies outside the BIC confidence set.")


def test_tips_are_drawn_at_their_depth():
    drawing = phylogram("(a:1,b:2,(c:1,d:3):1);")
    assert drawing.tips == [(150, "a"), (300, "b"), (300, "c"), (600, "d")]
    assert (drawing.scale, drawing.scale_width) == (1, 150)


@pytest.mark.parametrize(
    ("example", "said", "cited"),
    [
        ("default", "11 substitution schemes, with equal or estimated", "Akaike Felsenstein Schwarz Yang"),
        ("one model", "Rates across sites were equal. The model was JC", "Felsenstein"),
        ("decision theory", "squared Euclidean", "Felsenstein Minin Schwarz Sullivan Yang"),
        ("FreeRate", "8 categories represented by their medians", "Akaike Felsenstein Schwarz Yang Yang"),
        ("unnamed schemes", "conditioned on sites being variable", "Akaike Felsenstein Lewis Schwarz Yang"),
        ("protein", "the matrix of Whelan and Goldman (2001)", "Akaike Felsenstein Schwarz Whelan Yang"),
    ],
)
def test_the_methods_paragraph_describes_this_run(example, said, cited):
    paragraph, references = methods(EXAMPLES[example]())
    assert said in paragraph
    assert " ".join(reference.split()[0] for reference in references) == cited
