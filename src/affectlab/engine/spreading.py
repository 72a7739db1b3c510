"""Ray Data: one function over chunks of files. Only names go in and small results come out; arrays go to the cache."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import pyarrow as pa

from affectlab.engine import cluster
from affectlab.errors import AffectLabError
from affectlab.imports import importing
from affectlab.progress import bar

T = TypeVar("T")
R = TypeVar("R")

CHUNK = 256  # files, or fewer if they are large
CHUNK_BYTES = 256 << 20


def chunks(items: Sequence[T], most: int = CHUNK) -> list[Sequence[T]]:
    """Runs of neighbours, equal in length and even in number, so that two workers end together."""
    count = -(-len(items) // most)
    count += count % 2 if 1 < count < len(items) else 0
    return [items[len(items) * at // count : len(items) * (at + 1) // count] for at in range(count)]


def spread(
    title: str, function: Callable[[Sequence[T]], R], items: Sequence[T], gpus: int = 0, most: int = CHUNK
) -> Iterator[R]:
    """The result of each chunk, in any order. With `gpus`, that many workers hold one GPU each."""
    parts = chunks(items, most)
    if len(parts) <= 1 and not gpus:  # less work than starting Ray Data
        yield from map(function, parts)
        return
    cluster.connect()
    with importing():
        import ray.data
    cluster.quieten("ray.data")

    class Worker:
        def __call__(self, block: pa.Table) -> pa.Table:
            return _run(function, block)

    dataset: Any = ray.data.from_arrow([pa.table({"chunk": [pickle.dumps(part)]}) for part in parts])
    options: dict[str, Any] = {"batch_size": 1, "batch_format": "pyarrow", "num_cpus": 1}
    if gpus:
        pool = ray.data.ActorPoolStrategy(size=min(gpus, len(parts)))
        dataset = dataset.map_batches(Worker, compute=pool, num_gpus=1, **options)
    else:
        dataset = dataset.map_batches(lambda block: _run(function, block), **options)
    with bar(title, len(items)) as show:
        done = 0
        for row in dataset.iter_rows():
            count, result = pickle.loads(row["result"])
            if isinstance(result, AffectLabError):
                raise result
            done += count
            show(done, "")
            yield result


def _run(function: Callable[[Any], Any], block: pa.Table) -> pa.Table:
    results = []
    for part in map(pickle.loads, block["chunk"].to_pylist()):
        try:
            results.append((len(part), function(part)))
        except AffectLabError as error:  # Ray Data would bury the message in a traceback of its own
            results.append((len(part), error))
    return pa.table({"result": [pickle.dumps(result) for result in results]})
