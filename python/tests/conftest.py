import json
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import pytest


@pytest.fixture
def cli() -> Callable[..., Any]:
    """Runs a command with `--json`, and gives what it prints."""

    def run(*args: object) -> Any:
        command = [sys.executable, "-m", "congruo", *map(str, args), "--json"]
        done = subprocess.run(command, capture_output=True)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(done.stdout)

    return run
