"""A table as Markdown and as LaTeX. In both, every label stays text."""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence

from affectlab.analysis.wording import printable
from affectlab.studies.grids import Grid, Rows

PAGE_ROWS = 38  # which leave room for the notes

_SYMBOLS = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[*"},  # which `\\` would take as its argument
    "\\": r"$\backslash$",
    "~": r"\~{}",
    "^": r"\^{}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "`": r"\`{}",
    '"': "''",
    "±": r"$\pm$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
    "\u2013": "--",
    "\u2014": "---",
    "\u2018": "`",
    "\u2019": "'",
    "\u00d7": r"$\times$",
    "\u2212": "$-$",
    "µ": r"$\mu$",
    "Δ": r"$\Delta$",
    "\u00a0": "~",
}
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327", "`'^~=u.\"rHvc", strict=True)
)
_UNNUMBERED = (
    r"\makeatletter\long\def\@makecaption#1#2{#2\par\smallskip}\makeatother"  # titles have the paper's numbers
)
_GREEK = re.compile(r"GREEK SMALL LETTER (?!OMICRON|FINAL)([A-Z]+)")


def markdown(grid: Grid) -> str:
    def row(cells: Sequence[str]) -> str:
        return f"| {' | '.join(map(_markdown_text, cells))} |"

    rule = "|" + "".join("---|" if at < grid.labels else "--:|" for at in range(len(grid.header)))
    parts = [
        f"### {_markdown_text(grid.title)}",
        *(f"**{_markdown_text(mark)}**" for mark in grid.marks),
        "\n".join([row(grid.header), rule, *map(row, grid.rows)]),
        *map(_markdown_text, grid.verdicts),
        "\n".join(f"- {_markdown_text(note)}" for note in grid.notes),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def latex(grid: Grid, name: str) -> str:
    """Floats that need no package, one for each page. With graphicx, one that is too wide is scaled to fit."""
    marks = (rf"\textbf{{{latex_text(mark)}}}" for mark in grid.marks)
    caption = " ".join([f"{latex_text(grid.title.rstrip('.'))}.", *marks])
    pages: list[list[Rows]] = [[]]
    for piece in (piece for part in grid.parts for piece in _pieces(part)):
        if sum(map(len, pages[-1])) + len(piece) > PAGE_ROWS + 1:
            pages.append([])
        pages[-1].append(piece)
    lines = []
    for number, page in enumerate(pages, 1):
        lines += [
            r"\begin{table}[htbp]",
            rf"\caption{{{caption}}}\label{{tab:{name}}}" if number == 1 else rf"Continued: {caption}\par\smallskip",
            r"\centering\small\setlength{\tabcolsep}{4pt}",
            *(line for piece in page for line in _tabular(piece, grid.labels)),
            r"\footnotesize\raggedright",
            *map(latex_text, (*grid.verdicts, *grid.notes) if number == len(pages) else ()),
            r"\end{table}",
        ]
    return "\n".join(lines) + "\n"


def _pieces(part: Rows) -> Iterator[Rows]:
    """Of equal length, each with the header, and with the name of the block that it begins in."""
    header, *rows = part
    length = math.ceil(len(rows) / math.ceil(len(rows) / PAGE_ROWS))
    for first in range(0, len(rows), length):
        block = next((row[0] for row in rows[first::-1] if row[0]), "")
        yield [header, [block, *rows[first][1:]], *rows[first + 1 : first + length]]


def _tabular(part: Rows, labels: int) -> Iterator[str]:
    header, *rows = part
    yield rf"\sbox0{{\begin{{tabular}}{{{'l' * labels}{'r' * (len(header) - labels)}}}\hline"
    yield " & ".join(map(_stacked, header)) + r" \\"
    for at, cells in enumerate(rows):
        if not at or (cells[0] and not header[0]):  # a block begins
            yield r"\hline"
        yield " & ".join(map(latex_text, cells)) + r" \\"
    yield r"\hline\end{tabular}}"
    yield r"\ifdefined\resizebox\ifdim\wd0>\linewidth\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    yield r"\usebox0\par\smallskip"


def latex_document(title: str, tables: Sequence[str]) -> str:
    preamble = (
        r"\documentclass{article}",
        r"\usepackage[margin=15mm]{geometry}",
        r"\usepackage{graphicx}",
        _UNNUMBERED,
    )
    body = (rf"\section*{{{latex_text(title)}}}", *(rf"{table}\clearpage" for table in tables))
    return "\n".join([*preamble, r"\begin{document}", *body, r"\end{document}"]) + "\n"


def _stacked(title: str) -> str:
    """A heading on two lines, to keep its column narrow."""
    first, comma, rest = title.rpartition(", ")
    parts = (first, rest) if comma else title.split(" ", 1) if len(title) > 10 else ()
    return (
        rf"\shortstack{{\strut {latex_text(parts[0])} \\ {latex_text(parts[1])}}}"
        if len(parts) == 2
        else latex_text(title)
    )


def latex_text(text: str) -> str:
    letters = unicodedata.normalize("NFC", printable(text))
    return "".join(_latex_letter(letter, letters[at + 1 : at + 2]) for at, letter in enumerate(letters))


def _latex_letter(letter: str, following: str) -> str:
    if letter in _SYMBOLS:
        return _SYMBOLS[letter]
    if letter.isascii():
        return "-{}" if letter == following == "-" else letter
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and base.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    if greek := _GREEK.fullmatch(unicodedata.name(letter, "")):
        name = greek[1].lower().replace("lamda", "lambda")
        if "\u03b1" <= letter <= "\u03c9":
            return f"$\\{name}$"
    # pdfLaTeX stops at a letter that it has no font for; XeLaTeX and LuaLaTeX do not.
    return rf"{{\ifdefined\Umathcode {letter}\else [U+{ord(letter):04X}]\fi}}"


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", printable(text))
