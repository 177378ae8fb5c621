"""Gates from Python, and the workflow that the manual gives for CI."""

import importlib.metadata
import os
import pickle
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import yaml

import congruo

ROOT = Path(__file__).resolve().parents[2]
RULE = "dog(x) -> animal(x)"
GOOD = {"dog": np.array([0.9, 0.1]), "animal": np.array([0.9, 0.1])}
BAD = {"dog": np.array([0.9, 0.9, 0.1]), "animal": np.array([0.9, 0.1, 0.1])}
TYPO = {"dgo": BAD["dog"], "animal": BAD["animal"]}
SKIPPED = pd.DataFrame({"id": ["a", "b"], "dog": [0.9, None], "animal": [None, 0.1]})

GATES = [
    lambda data, **options: congruo.check(RULE, data, epsilon=1, **options),
    lambda data, **options: congruo.weight(RULE, data, epsilon=1, **options),
    lambda data, **options: congruo.coherence(RULE, [data, data], epsilon=1, **options),
    lambda data, **options: congruo.compare(RULE, [data, data], **options),
]


@pytest.mark.parametrize("gate", GATES)
def test_no_gate_passes_on_nothing(gate):
    for data in [TYPO, pd.DataFrame(TYPO), pickle.loads(pickle.dumps(congruo.read(RULE, TYPO, missing=0)))]:
        with pytest.raises(congruo.DataError, match="misspelling"):
            gate(data, **({} if isinstance(data, congruo.Beliefs) else {"missing": 0}))
    with pytest.raises(congruo.DataError, match="every grounding was skipped"):
        gate(SKIPPED, missing="skip")
    with pytest.raises(congruo.DataError, match="strict"):
        gate({"animal": GOOD["animal"]}, missing=0, strict=True)
    assert gate(TYPO, missing_for={"dog": 0}).passed


@pytest.mark.parametrize("gate", GATES)
def test_limits_and_reports(gate, tmp_path):
    assert gate(BAD, max_violations=1, max_broken=0.5).passed
    assert gate(BAD, max_violations=1) and not gate(BAD, max_violations=0)
    report = gate(BAD, max_broken=0.4, junit=tmp_path / "j.xml", markdown=tmp_path / "s.md")
    assert not report.passed and not report.gate and "broken 0.5, limit 0.4" in repr(report)
    assert "broken in 50.00%" in ElementTree.parse(tmp_path / "j.xml").find(".//failure").get("message")
    assert "**Failed" in (tmp_path / "s.md").read_text()


def test_a_run_without_a_limit_has_not_passed():
    with pytest.raises(congruo.UsageError, match="no limit"):
        _ = congruo.check(RULE, GOOD).passed
    theory = pickle.loads(pickle.dumps(congruo.Theory(f"r [max_violations 0]: {RULE}")))
    assert [congruo.check(theory, data).passed for data in (GOOD, BAD)] == [True, False]


def test_a_result_is_true_only_if_its_verdict_is_good():
    assert congruo.check(RULE, GOOD, max_violations=0) and not congruo.check(RULE, BAD, max_violations=0)
    assert not all(congruo.check(RULE, BAD, max_violations=0).gate.trials)
    assert congruo.compare(RULE, [BAD, BAD]) and not congruo.compare(RULE, [BAD, BAD | {"animal": np.full(3, 0.1)}])
    assert congruo.lint(RULE) and not congruo.lint("P & !P")
    assert congruo.entails("total_order", "!before(x, x)") and not congruo.entails("total_order", "before(x, x)")

    outcomes = congruo.run_tests(f'r: {RULE}\ntest "right": allows {{ animal(a) }}\ntest "wrong": allows {{ dog(a) }}')
    assert not outcomes and [bool(test) for test in outcomes.tests] == [True, False]
    assert congruo.run_tests("total_order")


@pytest.mark.parametrize("task", [congruo.check, congruo.weight, congruo.explain, congruo.repair])
def test_a_result_without_a_verdict_is_neither_true_nor_false(task):
    with pytest.raises(congruo.UsageError, match=r"no limit|no verdict"):
        bool(task(RULE, BAD))


def test_the_wheels_workflow_installs_what_the_tests_import():
    imported = set()
    for path in Path(__file__).parent.glob("*.py"):
        imported.update(re.findall(r"^ *(?:import (\w+)|from (\w+)[\w.]* import)", path.read_text("utf-8"), re.M))
    own = {"congruo", *(path.stem for path in Path(__file__).parent.glob("*.py"))}
    modules = {plain or package for plain, package in imported} - sys.stdlib_module_names - own

    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["dependency-groups"]["test"]
    providers = importlib.metadata.packages_distributions()
    assert [module for module in modules if not {name.lower() for name in providers[module]} & set(listed)] == []
    assert "--group test" in (ROOT / ".github" / "workflows" / "wheels.yml").read_text()


def test_a_sampled_decoder_is_judged_on_its_answers():
    def check(value):
        decoders = {"G": lambda a, b: np.full(len(a), value)}
        return congruo.check("G is asymmetric", decoders, objects=1000, sample=2000, epsilon=0.1).gate.outcome

    assert [check(0.01), check(0.99)] == ["passed", "failed"]


@pytest.mark.parametrize(
    ("data", "status", "verdict"), [(GOOD, 0, "Passed"), (BAD, 1, "Failed"), (TYPO, 2, "No verdict")]
)
def test_the_workflow_of_the_manual(tmp_path, data, status, verdict):
    page = (ROOT / "docs" / "gates.md").read_text()
    steps = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.S)[1])["jobs"]["consistency"]["steps"]
    (step,) = [step for step in steps if step.get("run", "").startswith("congruo check")]
    (tmp_path / "rules.thy").write_text(f"dogs: {RULE}")
    pd.DataFrame(data).to_csv(tmp_path / "predictions.csv")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    done = subprocess.run(
        [shutil.which("bash"), "-e", "-c", step["run"]], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.returncode == status, done.stderr
    assert f"**{verdict}" in (tmp_path / "summary").read_text()
    suite = ElementTree.parse(tmp_path / steps[-1]["with"]["path"]).getroot()
    assert [int(suite.get(kind)) > 0 for kind in ("failures", "errors")] == [status == 1, status == 2]
