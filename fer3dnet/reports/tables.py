"""Tables of text, in Markdown and LaTeX."""

import re

Table = list[list[str]]

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    **{sign: f"${sign}$" for sign in "<>|"},
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    # At the start of a row, these would be options of the line break before it.
    **{sign: f"{{{sign}}}" for sign in "[*"},
}
# Plain pdfLaTeX stops at anything but ASCII, dashes, quotes and most accented Latin letters.
_UNPRINTABLE = re.compile(
    r"[^ -~±°À-ž\u2013\u2014\u2018\u2019\u201c\u201d]|[ÐðÞþĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų]"
)


def as_markdown(table: Table) -> str:
    """Write a table in Markdown."""
    rows = [[re.sub(r"([\\|<>*`\[\]])", r"\\\1", cell) for cell in row] for row in table]
    rows.insert(1, ["---"] * len(table[0]))
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def as_latex(table: Table) -> str:
    """Write a table as a LaTeX tabular that needs no package."""
    header, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in table)
    lines = [rf"\begin{{tabular}}{{{'l' * len(table[0])}}}", r"\hline", header, r"\hline", *rows]
    return "\n".join([*lines, r"\hline", r"\end{tabular}", ""])


def _latex_text(text: str) -> str:
    printable = _UNPRINTABLE.sub(lambda match: f"<U+{ord(match[0]):04X}>", text)
    return printable.translate(str.maketrans(_LATEX))
