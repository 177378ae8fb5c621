"""How soon the language server answers while a rule is typed into the middle of a theory of 4,000."""

from __future__ import annotations

import collections
import json
import random
import statistics
import subprocess
import time
from typing import Any

from harness import BINARY

RULES = 4000
RELATIONS = 400
TYPED = "new: r1(x, y) & r22(y, z) -> r333(x, z)"
DOCUMENT = {"uri": "untitled:large"}


class Client:
    def __init__(self) -> None:
        self.server = subprocess.Popen([BINARY, "lsp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.ask("initialize", {"capabilities": {}})
        self.send("initialized", {})

    def send(self, method: str, params: Any, **more: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.server.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.server.stdin.flush()

    def receive(self) -> Any:
        length = int(self.server.stdout.readline().split()[1])
        return json.loads(self.server.stdout.read(length + 2))

    def ask(self, method: str, params: Any) -> Any:
        self.send(method, params, id=1)
        while "id" not in (message := self.receive()):
            pass
        return message["result"]

    def await_diagnostics(self, version: int) -> None:
        while self.receive().get("params", {}).get("version") != version:
            pass


def theory_lines(in_group: bool) -> list[str]:
    rng = random.Random(0)
    rules = [
        "rule_{}: forall x, y, z. r{}(x, y) & r{}(y, z) -> r{}(x, z)".format(number, *rng.sample(range(RELATIONS), 3))
        for number in range(RULES)
    ]
    declaration = "relation " + ", ".join(f"r{number}/2" for number in range(RELATIONS))
    return [declaration, *(["group all {", *rules, "}"] if in_group else rules)]


def measure(lines: list[str], times: dict[str, list[float]]) -> None:
    client = Client()
    middle = len(lines) // 2

    start = time.perf_counter()
    opened = {**DOCUMENT, "languageId": "congruo", "version": 0, "text": "\n".join(lines)}
    client.send("textDocument/didOpen", {"textDocument": opened})
    client.await_diagnostics(0)
    times["Opening the file"].append(time.perf_counter() - start)

    def ask(title: str, method: str, column: int) -> None:
        start = time.perf_counter()
        params = {"textDocument": DOCUMENT, "position": {"line": middle, "character": column}, "newName": "other"}
        assert client.ask(f"textDocument/{method}", params)
        times[title].append(time.perf_counter() - start)

    for typed in range(1, len(TYPED) + 1):
        text = "\n".join([*lines[:middle], TYPED[:typed], *lines[middle:]])
        start = time.perf_counter()
        change = {"textDocument": {**DOCUMENT, "version": typed}, "contentChanges": [{"text": text}]}
        client.send("textDocument/didChange", change)
        client.await_diagnostics(typed)
        times["Errors after a keystroke"].append(time.perf_counter() - start)
        ask("Completion", "completion", typed)

    for _ in range(5):
        for title, method in [("Hover", "hover"), ("Go to definition", "definition"), ("Rename", "rename")]:
            ask(title, method, TYPED.index("r22"))
    client.server.kill()
    client.server.wait()


def run() -> list[str]:
    times: dict[str, list[float]] = collections.defaultdict(list)
    for in_group in (False, True):
        measure(theory_lines(in_group), times)

    lines = ["| Milliseconds | Median | Worst |", "|---|--:|--:|"]
    for title, own in times.items():
        lines.append(f"| {title} | {1000 * statistics.median(own):.0f} | {1000 * max(own):.0f} |")
    return lines
