"""The table of predictions, as runs store it and `predict --out` writes it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv, parquet

from affectlab.storage import Location
from affectlab.target import Target

FORMATS = (".csv", ".parquet")
_FORMULA = re.compile(r"[=@\t\r]|[-+](?!\d+\.?\d*$)")


def prediction_table(
    target: Target, leading: Mapping[str, Sequence[str]], outputs: NDArray[Any], labels: NDArray[Any] | None = None
) -> pa.Table:
    """`leading` holds the text columns that say which sample each row is."""
    columns = {name: pa.array(values, pa.string()) for name, values in leading.items()}
    outputs, readouts = np.hsplit(outputs, [len(target.names)])
    named = {"label": labels, "prediction": outputs.argmax(1) if target.classifies else outputs}
    for kind, values in named.items():
        if values is None:
            continue
        if target.classifies:
            columns[kind] = pa.array(target.names).take(values)
        else:
            titles = [f"{kind}_{name}" for name in target.names] if len(target.names) > 1 else [kind]
            columns |= {title: pa.array(values[:, at], pa.float64()) for at, title in enumerate(titles)}
    if target.classifies:
        columns |= {f"p_{name}": pa.array(np.exp(outputs[:, at])) for at, name in enumerate(target.names)}
    for name, values in zip(target.readouts, readouts.T, strict=True):
        columns[name if name in target.calibrated else f"uncalibrated_{name}"] = pa.array(values)
    return pa.table(columns)


def write_table(table: pa.Table, file: Location) -> None:
    with file.writing() as stream:
        if file.suffix == ".parquet":
            parquet.write_table(table, stream)
        else:
            stream.write("\ufeff".encode() if _beyond_ascii(table) else b"")  # without it, Excel assumes a code page
            csv.write_csv(pa.table({name: _as_text(table[name]) for name in table.column_names}), stream)


def read_table(file: Location) -> pa.Table:
    with file.open() as stream:
        return parquet.ParquetFile(stream).read()


def _beyond_ascii(table: pa.Table) -> bool:
    texts = (cell for column in table.columns if pa.types.is_string(column.type) for cell in column.to_pylist())
    return not all(text.isascii() for text in (*table.column_names, *filter(None, texts)))


def _as_text(column: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """A spreadsheet would run a label or a file name such as `=1+1`; an apostrophe keeps it text."""
    if not pa.types.is_string(column.type):
        return column
    return pa.array([f"'{cell}" if cell and _FORMULA.match(cell) else cell for cell in column.to_pylist()], pa.string())
