"""A check spread over a Dask cluster."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from typing import Unpack

from distributed import Client, WorkerPlugin, default_client, get_worker

from congruo import _native, _options
from congruo._beliefs import Beliefs
from congruo._commands import warn
from congruo._errors import UsageError
from congruo._read import Data, tabulated
from congruo._request import accept, keywords, running
from congruo._theory import TheoryLike, choose, title_of
from congruo.results import Check

__all__ = ["check"]


def check(
    theory: TheoryLike,
    data: Data,
    *,
    client: Client | None = None,
    shards: int | None = None,
    **options: Unpack[_options.Checking],
) -> Check:
    """As `congruo.check`, and with the very same result, but in `shards` parts: by default, four for each worker.

    Files are read and decoders are called here. The beliefs are then sent once to each worker, including those that
    join later. The shards of a worker that dies are done again by others. `limit` applies to each shard.
    """
    accept(options, _options.Checking)
    if options.get("sample") is not None:
        raise UsageError("a sample cannot be sharded\n  help: leave out sample=, or use congruo.check")
    if options.get("lengths") is not None:
        raise UsageError("a padded batch cannot be sharded\n  help: use congruo.check")
    if options.get("html") is not None:
        raise UsageError("a page cannot be made from shards\n  help: leave out html=, or use congruo.check")
    client = client or default_client()
    count = 4 * max(len(client.nthreads()), 1) if shards is None else _options.whole("shards", shards, 1)

    with running("check", options, title_of(theory), theory, data) as request:
        chosen = choose(theory, options.get("only", ()))
        job = _Job(chosen._chosen, tabulated(chosen, data, options), keywords("check", options), count)
        found = _native.merge(request, _gather_shards(client, job))
    return warn(Check._parse(found))


def _gather_shards(client: Client, job: _Job) -> list[str]:
    name = f"congruo-{uuid.uuid4().hex}"
    # Scattered data can die with a worker. The scheduler keeps a plugin, and hands it to every worker once.
    client.register_plugin(job, name=name)
    futures = []
    try:
        indexes = range(job.count)
        futures = client.map(_shard, indexes, key=[f"{name}-{index}" for index in indexes], job=name)
        return list(client.gather(futures))
    finally:
        client.cancel(futures)
        client.unregister_worker_plugin(name)


@dataclass(repr=False, eq=False)
class _Job(WorkerPlugin):  # type: ignore[misc]
    theory: _native.Theory
    beliefs: Beliefs
    keywords: dict[str, list[str]]
    count: int


def _shard(index: int, job: str) -> str:
    work: _Job = get_worker().plugins[job]
    request = _native.Request("check", work.keywords, "")
    return _native.check_shard(request, work.theory, work.beliefs, index, work.count)
