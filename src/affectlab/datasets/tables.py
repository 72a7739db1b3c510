"""CSV, TSV, xlsx, Parquet and JSON Lines as rows of text. No cell is converted, so `007` and `NA` stay as they are."""

import csv
import io
import json
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from typing import Any

import pyarrow as pa

from affectlab.errors import InputError, some
from affectlab.storage import Location

SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".jsonl")
MAX_BYTES = 2 << 30
MAX_TITLE_ROWS = 20

Rows = Iterator[list[str]]


def column_name(text: str) -> str:
    return text.strip().casefold()


def read_table(file: Location, expected: Collection[str], fix: str) -> list[dict[str, str]]:
    """The rows under the header, which is the first row that names the most `expected` columns."""
    if file.info().size > MAX_BYTES:
        raise InputError(f"{file} is larger than {MAX_BYTES >> 30} GiB. Split it, and list the parts in data.path.")
    try:
        readings = _readings(file)
        heads = [(read, at, row) for read in readings for at, row in enumerate(islice(read(), MAX_TITLE_ROWS + 1))]
        if not any(any(row) for _, _, row in heads):
            raise InputError(f"{file} is empty. It needs a header and one row for each recording.")
        read, at, row = max(heads, key=lambda head: len({column_name(cell) for cell in head[2]} & set(expected)))
        header = [column_name(cell) for cell in row]
        if set(header).isdisjoint(expected):
            found = next(row for _, _, row in heads if any(row))
            raise InputError(f"{file} has the columns {some(found)}. {fix}")
        return list(_records(file, header, islice(enumerate(read(), 1), at + 1, None)))
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not UTF-8 text. Save it again as UTF-8 (in Excel: CSV UTF-8).") from error
    except (csv.Error, ValueError, KeyError, OSError, zipfile.BadZipFile, pa.ArrowException) as error:
        raise InputError(f"{file} cannot be read as a {file.suffix} table: {error}. Save it again.") from error


def _records(file: Location, header: list[str], rows: Iterable[tuple[int, list[str]]]) -> Iterator[dict[str, str]]:
    if repeated := sorted({name for name in header if name and header.count(name) > 1}):
        raise InputError(f"{file} has more than one column called {repeated[0]}. Rename one.")
    for number, row in rows:
        if any(row[len(header) :]):
            raise InputError(f"Row {number} of {file} has more cells than the header. Quote cells that hold a comma.")
        if any(row) and [column_name(cell) for cell in row] != header:
            yield dict(zip(header, row + [""] * (len(header) - len(row)), strict=False))


def _readings(file: Location) -> list[Callable[[], Rows]]:
    """The ways to read the file: one for each separator or sheet."""
    content = file.read()
    if file.suffix == ".xlsx":
        from openpyxl import load_workbook

        sheets = load_workbook(io.BytesIO(content), read_only=True, data_only=True).worksheets
        for sheet in sheets:
            sheet.reset_dimensions()  # some writers store the wrong size, which would hide rows
        return [_reading(list(sheet.iter_rows(values_only=True))) for sheet in sheets]
    if file.suffix == ".parquet":
        from pyarrow import parquet

        table = parquet.ParquetFile(pa.BufferReader(content)).read()
        return [_reading([table.column_names, *zip(*(column.to_pylist() for column in table.columns), strict=True)])]
    text = content.decode("utf-8-sig")
    if file.suffix == ".jsonl":
        objects = [json.loads(line) for line in io.StringIO(text, newline=None) if line.strip()]
        if not all(isinstance(one, dict) for one in objects):
            raise ValueError("each line must be one JSON object")
        names = list({name: None for one in objects for name in one})
        return [_reading([names, *([one.get(name) for name in names] for one in objects)])]
    return [_separated(text, separator) for separator in ",;\t"]


def _separated(text: str, separator: str) -> Callable[[], Rows]:
    def rows() -> Rows:
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True):
            yield [cell.strip() for cell in row]

    return rows


def _reading(rows: list[Any]) -> Callable[[], Rows]:
    return lambda: ([_text(cell) for cell in row] for row in rows)


def _text(cell: Any) -> str:
    if cell is None or cell != cell:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
