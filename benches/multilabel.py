"""A million rows against all the ROAD-R constraints at once, beside KLay on a compiled SDD."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from harness import ROOT, agree, best, congruo, peer

ROWS = 1_000_000


def with_klay(cnf: str, path: str) -> dict[str, Any]:
    import klay
    import torch
    from pysdd.sdd import SddManager

    scores = torch.from_numpy(np.load(path))
    manager, theory = SddManager.from_cnf_file(cnf.encode())
    theory.ref()
    manager.minimize()
    circuit = klay.Circuit()
    circuit.add_sdd(theory)
    module = circuit.to_torch_module(semiring="real")

    def loss(rows: Any, size: int) -> float:
        with torch.no_grad():
            # The layers are quickest with the batch contiguous on the last axis.
            inputs = (module.encode_input(batch, 1 - batch).contiguous() for batch in rows.split(size))
            return sum(float(-module.layers(batch).log().sum()) for batch in inputs) / len(rows)

    size = min((1024, 4096, 16384), key=lambda size: best(lambda: loss(scores[:65536], size), 2)[0])
    seconds, value = best(lambda: loss(scores, size), 2)
    return {"seconds": seconds, "loss": value}


def run() -> list[str]:
    cnf = next((ROOT.parent / "shared" / "data" / "road-r").glob("*dimacs*"), None)
    if cnf is None:
        return ["Skipped: the ROAD-R constraints are not in `../shared/data/road-r`."]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "scores.npy")
        np.save(path, np.random.default_rng(0).uniform(0.01, 0.5, (ROWS, 41)).astype(np.float32))
        ours, klay = congruo("check", cnf, path, "--joint"), peer(__file__, cnf, path)
    agree("ROAD-R", ours.result["loss"], klay.result["loss"], 1e-4)
    seconds = klay.result["seconds"]
    return [
        "| ROAD-R, jointly | Rows a second | MiB | Ratio |",
        "|---|---|---|---|",
        f"| Congruo | {ROWS / ours.seconds:,.0f} | {ours.mebibytes:.0f} | |",
        f"| KLay | {ROWS / seconds:,.0f} | {klay.mebibytes:.0f} | {seconds / ours.seconds:.1f} |",
    ]


if __name__ == "__main__":
    print(json.dumps(with_klay(*sys.argv[1:])) if len(sys.argv) == 3 else "\n".join(run()))
