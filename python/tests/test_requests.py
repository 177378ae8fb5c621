"""The command and Python take the same options, and Python's types are those of the Rust source."""

import importlib.util
import inspect
import json
import typing
from pathlib import Path

import numpy as np
import pytest

import congruo
from congruo import _generated, _native

ROOT = Path(__file__).resolve().parents[2]
RULE = "dog(x) -> animal(x)"
PETS = "image,dog,animal,size\na,0.9,0.2,0.35\nb,0.1,0.8,0.75\n"

FUNCTIONS = {
    "check": [congruo.check],
    "explain": [congruo.explain],
    "compare": [congruo.compare],
    "weight": [congruo.weight],
    "coherence": [congruo.coherence],
    "repair": [congruo.repair, congruo.project, congruo.posterior],
    "lint": [congruo.lint],
    "entails": [congruo.entails],
    "models": [congruo.models],
    "test": [congruo.run_tests],
    "prove": [congruo.prove],
    "audit": [congruo.audit],
    "import": [congruo.import_theory],
    "suggest": [congruo.suggest],
}

# What Python does in another way than by a keyword.
PRINTING = {"json", "report", "all", "list_skipped"}
OTHERWISE = {
    "check": {"by": congruo.read_split, "shard": "congruo.dask"},
    "repair": {"by": congruo.read_split, "soft": congruo.project, "conditioned": congruo.posterior},
    **{name: {"labels": congruo.Theory} for name in ("lint", "entails", "models", "prove")},
}


def keywords(function):
    (kind,) = typing.get_args(typing.get_type_hints(function)["options"])
    return set(inspect.signature(function).parameters) | kind.__optional_keys__


@pytest.mark.parametrize("command", FUNCTIONS)
def test_python_has_every_option_of_the_command(command):
    flags = set(json.loads(_native.describe())["commands"][command])
    taken = set().union(*map(keywords, FUNCTIONS[command]))
    assert flags - taken - PRINTING == set(OTHERWISE.get(command, ()))


def test_the_generated_types_are_up_to_date():
    spec = importlib.util.spec_from_file_location("generate", ROOT / "python/tools/generate.py")
    generate = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(generate)
    expected = generate.source(json.loads(_native.describe()))
    assert Path(_generated.__file__).read_text(encoding="utf-8") == expected, "run python/tools/generate.py"


def test_a_field_that_is_renamed_is_an_error_and_not_none():
    report = json.loads(congruo.check(RULE, {"dog": [0.9], "animal": [0.2]}).to_json())
    report["cost"] = report.pop("loss")
    with pytest.raises(KeyError, match="cost"):
        congruo.Check._parse(json.dumps(report))


@pytest.fixture
def pets(tmp_path):
    (tmp_path / "pets.csv").write_text(PETS)
    return tmp_path / "pets.csv"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"epsilon": 2}, "epsilon= cannot be `2`\n  help: give a number from 0 to 1"),
        ({"sample": 10, "baseline": True}, "baseline= cannot be used with sample="),
        ({"repeats": "median"}, "give one of mean, max"),
        ({"question": "id"}, "also need votes="),
    ],
)
def test_a_bad_keyword_is_named_as_a_keyword(pets, options, message):
    with pytest.raises(congruo.UsageError) as caught:
        congruo.check(RULE, pets, **options)
    assert message in str(caught.value)


def test_advice_is_given_in_keywords(pets):
    with pytest.raises(congruo.DataError) as caught:
        congruo.check("dgo(x) -> animal(x)", pets, args="image", missing=0, epsilon=0.1)
    assert 'map={"dog": "dgo"}' in str(caught.value)
    assert 'missing={"dgo": 0}' in str(caught.value)
    assert "--" not in str(caught.value)


def test_names_may_have_commas_and_equals_signs(tmp_path):
    (tmp_path / "odd.csv").write_text('"id, full",a=b,animal\nx,0.9,0.2\n')
    assert congruo.check(RULE, tmp_path / "odd.csv", args=["id, full"], map={"a=b": "dog"}).violations == 1


def test_no_output_replaces_an_input(pets, tmp_path):
    (tmp_path / "rules.thy").write_text(f"dogs: {RULE}\n")
    theory = congruo.Theory(tmp_path / "rules.thy")
    beliefs = congruo.read(RULE, pets)
    for run in [
        lambda: congruo.repair(RULE, pets, out=pets),
        lambda: congruo.repair(RULE, beliefs, out=pets),
        lambda: congruo.project(RULE, [str(pets)], out=pets),
        lambda: congruo.check(RULE, pets, html=pets),
        lambda: congruo.check(theory, pets, markdown=tmp_path / "rules.thy"),
        lambda: congruo.compare(RULE, {"old": beliefs, "new": pets}, junit=pets),
        lambda: congruo.weight(RULE, {"dog": pets}, dimacs=pets),
        lambda: congruo.suggest(pets, out=pets),
        lambda: congruo.audit(pets, html=pets),
    ]:
        with pytest.raises(congruo.UsageError, match="would replace this input"):
            run()
    with pytest.raises(congruo.UsageError, match="is not replaced"):
        congruo.check(RULE, tmp_path / "absent.csv", markdown=pets)
    assert pets.read_text() == PETS


def test_an_error_in_reading_reaches_the_reports(tmp_path):
    with pytest.raises(congruo.FileError):
        congruo.check(RULE, tmp_path / "absent.csv", markdown=tmp_path / "summary.md")
    assert "No verdict" in (tmp_path / "summary.md").read_text()


def test_a_repair_writes_the_table_back_in_its_form(pets, tmp_path):
    congruo.repair(RULE, pets, out=tmp_path / "wide.csv")
    assert (tmp_path / "wide.csv").read_text() == "image,dog,animal,size\na,1,1,0.35\nb,0,1,0.75\n"
    congruo.repair(RULE, pets, out=tmp_path / "long.csv", long=True)
    assert (tmp_path / "long.csv").read_text().startswith("relation,arg1,p\n")


def test_a_row_that_is_left_incoherent_is_not_a_success():
    with pytest.warns(congruo.CongruoWarning, match="could not be made coherent"):
        assert not congruo.project(RULE, {"dog": [1.0, 0.9], "animal": [0.0, 0.2]})
    assert congruo.project(RULE, {"dog": [0.9], "animal": [0.2]})


def test_weight_exports_dimacs(pets, tmp_path):
    congruo.weight(RULE, pets, dimacs=tmp_path / "pets.cnf")
    assert "p cnf 4 2" in (tmp_path / "pets.cnf").read_text()


def test_each_domain_has_its_own_embeddings(tmp_path):
    decoders = {"G": lambda a, b: 9 * (a[:, 0] - b[:, 0]) - 4}
    embeddings = {"spread": np.arange(4.0)[:, None], "close": np.zeros((3, 1))}
    domains = dict.fromkeys(embeddings, decoders)

    found = congruo.coherence(
        "G is connected", domains, embeddings=embeddings, logits=True, html=tmp_path / "page.html"
    )
    assert [check.violations for check in found.structures] == [0, 6]
    assert "close" in (tmp_path / "page.html").read_text()


def test_a_region_is_drawn_for_callables_and_for_a_checkpoint():
    decoders = {"G": lambda a, b: (a - b).sum(1)}
    rows = np.random.default_rng(0).normal(size=(20, 3))
    options = {"logits": True, "unavoidable": False}

    drawn = congruo.check("G is asymmetric", decoders, embeddings=rows, region="extrapolation", points=9, **options)
    by_hand = congruo.check(
        "G is asymmetric", decoders, embeddings=congruo.region(rows, "extrapolation", points=9), **options
    )
    assert (drawn.loss, drawn.sentences[0].groundings) == (by_hand.loss, 81)

    shipped = congruo.check("ordinality", "digits-nn", only="con_a", region="interpolation", points=5)
    assert shipped.sentences[0].groundings == 25


def test_a_checkpoint_can_be_refuted():
    assert congruo.prove("G is symmetric", "digits-dc", epsilon=0.01).verdict == "refuted"


def test_a_mirrored_atom_stays_one_variable_in_beliefs_that_were_read(tmp_path):
    (tmp_path / "pairs.csv").write_text("relation,a,b,p\nsame,x,y,0.8\n")
    theory = "mirror same  same is symmetric"
    assert congruo.check(theory, congruo.read(theory, tmp_path / "pairs.csv", missing=0)).loss == 0
