"""Times a command, or a peer in a process of its own, with its peak memory."""

from __future__ import annotations

import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")) / "release" / "congruo"
THREADS = len(os.sched_getaffinity(0))


@dataclass
class Run:
    """What a process printed as JSON, how long it took, and its peak memory."""

    result: Any
    seconds: float
    mebibytes: float


def process(args: Sequence[object]) -> Run:
    # A child starts with its parent's peak memory, so a small one stands between them and reports it.
    relay = (
        "import os, sys, time; start = time.perf_counter()\n"
        "pid = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)\n"
        "_, status, usage = os.wait4(pid, 0)\n"
        "print(f'\\n{time.perf_counter() - start} {usage.ru_maxrss}'); sys.exit(status != 0)"
    )
    done = subprocess.run([sys.executable, "-S", "-c", relay, *map(str, args)], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{args} failed:\n{done.stderr}")
    output, _, last = done.stdout.rstrip().rpartition("\n")
    seconds, kibibytes = map(float, last.split())
    # A peer's C code may print too.
    result, _ = json.JSONDecoder().raw_decode(output, output.index("{"))
    return Run(result, seconds, kibibytes / 1024)


def congruo(*args: object, repeats: int = 3) -> Run:
    """The whole command, from its start to its exit: the quickest of some runs."""
    return min((process([BINARY, *args, "--json"]) for _ in range(repeats)), key=lambda run: run.seconds)


def peer(script: str, *args: object) -> Run:
    """Runs `script`, which prints JSON. Its own timings are in the result."""
    return process([sys.executable, script, *args])


def limited(args: Sequence[object], seconds: int) -> tuple[str, float]:
    """What a process on one thread prints within so much processor time, and how much it took."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))

    one_thread = os.environ | dict.fromkeys(["RAYON_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")
    before = sum(os.times()[2:4])
    done = subprocess.run(list(map(str, args)), stdout=subprocess.PIPE, text=True, env=one_thread, preexec_fn=limit)
    if done.returncode > 0 and not done.stdout:
        raise RuntimeError(f"{args} failed")
    return done.stdout, sum(os.times()[2:4]) - before


def kept(name: str, work: Callable[[], Any], source: Path | None = None) -> Any:
    """What `work` gives, from a file in target unless that is missing or older than `source`."""
    path = ROOT / "target" / f"{name}.json"
    if not path.exists() or (source and path.stat().st_mtime < source.stat().st_mtime):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(work()))
    return json.loads(path.read_text())


def best(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """The least time that `work` takes in some runs, and what it gives."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = work()
        times.append(time.perf_counter() - start)
    return min(times), value


def steady(work: Callable[[], Any]) -> tuple[float, Any]:
    """As `best`, over three runs or about a second, after one that is not counted."""
    first, _ = best(work, 1)
    return best(work, max(3, min(1000, int(1 / first))))


def agree(name: str, ours: float, theirs: float, tolerance: float) -> None:
    if abs(ours - theirs) > tolerance * abs(ours):
        raise AssertionError(f"{name}: Congruo gives {ours}, and its peer {theirs}")
