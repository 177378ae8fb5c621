"""The functions give what the command line gives, and behave as Python code should."""

import dataclasses
import json
import multiprocessing
import pickle
import re
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
from pathlib import Path

import numpy as np
import pytest

import congruo

RULE = "G is transitive, asymmetric"
P, Q = np.random.default_rng(1).uniform(size=(2, 4, 4))


def assert_same(result, printed):
    """Every key of the JSON is an attribute with the same value."""
    if dataclasses.is_dataclass(result):
        for key, value in printed.items():
            assert_same(getattr(result, "from_" if key == "from" else key), value)
    elif isinstance(result, list | tuple):
        for own, value in zip(result, printed, strict=True):
            assert_same(own, value)
    else:
        assert result == (float(printed) if isinstance(result, float) else printed)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.savez("p.npz", G=P)
    np.savez("q.npz", G=Q)


@pytest.mark.parametrize(
    ("args", "call"),
    [
        ("check p.npz --baseline --worst 2", lambda: congruo.check(RULE, {"G": P}, baseline=True, worst=2)),
        ("check p.npz --sample 500 --seed 3", lambda: congruo.check(RULE, {"G": P}, sample=500, seed=3)),
        ("check p.npz --joint --clamp 0.2", lambda: congruo.check(RULE, Path("p.npz"), joint=True, clamp=0.2)),
        ("explain p.npz --object 1", lambda: congruo.explain(RULE, {"G": P}, object=1)),
        ("weight p.npz --epsilon 1", lambda: congruo.weight(RULE, {"G": P}, epsilon=1)),
        ("coherence p.npz q.npz", lambda: congruo.coherence(RULE, {"p.npz": {"G": P}, "q.npz": {"G": Q}})),
        ("compare p.npz q.npz", lambda: congruo.compare(RULE, {"p.npz": {"G": P}, "q.npz": {"G": Q}})),
        ("repair p.npz --out out.csv", lambda: congruo.repair(RULE, {"G": P})),
        ("lint", lambda: congruo.lint(RULE)),
    ],
)
def test_as_the_command_line(files, cli, args, call):
    command, *rest = args.split()
    result, printed = call(), cli(command, RULE, *rest)
    assert_same(result, printed)
    assert json.loads(result.to_json()) == printed
    assert result.to_pandas().shape == result.to_polars().shape
    assert len(result.to_pandas()) == len(result.to_records())
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
    assert result._repr_html_().count("<tr>") == len(result.to_records()) + bool(result.to_records())


def test_the_console_script():
    script = shutil.which("congruo", path=sysconfig.get_path("scripts"))
    assert congruo.__version__ in subprocess.run([script, "--version"], capture_output=True, text=True).stdout
    assert subprocess.run([script, "lint", "R(x) & !R(x)"], capture_output=True).returncode == 1


def test_repair_and_condition(files):
    repaired = congruo.repair(RULE, {"G": P}, out="world.csv")
    assert repaired.flips == (repaired.world["G"] != (P >= 0.5)).sum() > 0
    assert congruo.check(RULE, repaired.world).loss == congruo.check(RULE, "world.csv").loss == 0
    assert congruo.condition("G is asymmetric", {"G": np.full((2, 2), 0.5)})["G"][0] == pytest.approx([0, 1 / 3])


def test_infinity_and_warnings():
    with pytest.warns(congruo.CongruoWarning) as caught:
        assert congruo.check(RULE, {"G": np.ones((2, 2))}).loss == np.inf
    assert caught[0].filename == __file__


def test_names_stay_text(files):
    names = ["<script>", "\x1b[2J", "a&b", "d"]
    congruo.check(RULE, {"G": P}, objects=names, html="page.html")
    explained = congruo.explain(RULE, {"G": P}, objects=names)
    for page in (Path("page.html").read_text(encoding="utf-8"), explained._repr_html_()):
        assert "&lt;script&gt;" in page and "<script" not in page
    assert "\x1b" not in repr(explained)


def test_a_theory_survives_pickling():
    theory = congruo.Theory("preference").only("swap")
    copy = pickle.loads(pickle.dumps(theory))
    assert (copy.sentences, copy.relations, str(copy)) == (theory.sentences, theory.relations, str(theory))


def test_only_numpy_is_imported():
    code = "import sys, congruo; congruo.check('R(x)', {'R': [0.5]}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "congruo" in loaded and not {"torch", "jax", "pandas", "polars", "distributed"} & set(loaded)


def test_any_number_of_threads():
    data, reports = {"G": np.random.default_rng(2).uniform(size=(150, 150))}, set()
    for threads in (1, 3, None):
        congruo.set_threads(threads)
        reports.add(congruo.check(RULE, data).to_json())
    assert len(reports) == 1


def test_ctrl_c_stops_the_work():
    # Hours of work. The timer can fire only if the interpreter lock is free.
    data = {"G": np.random.default_rng(3).uniform(size=(600, 600))}
    timer = threading.Timer(0.5, signal.raise_signal, [signal.SIGINT])
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        congruo.check("G(a,b) & G(b,c) & G(c,d) & G(d,e) -> G(a,e)", data, limit=np.inf)
    signal.signal(signal.SIGINT, handler)
    assert congruo.check(RULE, {"G": P}).loss > 0


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork here")
def test_a_forked_child_can_work():
    code = (
        "import congruo, multiprocessing\n"
        "job = ('R(x)', {'R': [0.5]})\n"
        "here = congruo.check(*job)\n"
        "assert multiprocessing.get_context('fork').Pool(1).apply(congruo.check, job) == here"
    )
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0


def test_the_manual_runs(files):
    manual = (Path(__file__).resolve().parents[2] / "docs" / "python.md").read_text(encoding="utf-8")
    blocks = [block for block in re.findall(r"```python\n(.*?)```", manual, re.DOTALL) if "Client(" not in block]
    scope = {}
    exec("\n".join(blocks), scope)
    assert len(blocks) >= 4 and scope["report"].loss > 0
