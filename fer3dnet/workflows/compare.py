"""`fer3dnet compare`."""

import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import check_output, starts_with, write_csv, write_text
from fer3dnet.core.migrations import upgraded_metrics
from fer3dnet.evaluation.comparison import compared
from fer3dnet.evaluation.runs import Run
from fer3dnet.reports.tables import as_latex, as_markdown
from fer3dnet.workflows.comparison_tables import number_table, text_table
from fer3dnet.workflows.run_folder import METRICS, STATE, read_json, read_state

# A table in CSV, or one in Markdown or LaTeX to which no text was added.
_OWN_TABLE = (
    rb"Method,Dataset,Expressions,"
    rb"|\| Method \| Dataset \| Expressions (\|.*\n)+\s*\Z"
    rb"|\\begin{tabular}{l+}\s+\\hline\s+Method & Dataset & (.*\\(\\|hline)\r?\n)+\\end{\w+}\s*\Z"
)

log = logging.getLogger(__name__)


def compare(folders: list[Path], out: Path | None, metric: str) -> None:
    """Tabulate the finished runs in and below the folders. The first is the reference."""
    check_output(out, partial(starts_with, _OWN_TABLE), ".md", ".csv", ".tex")
    runs = {run.folder.resolve(): run for root in folders for run in _finished_runs(root)}
    # A run of many folds holds all their answers itself.
    whole = [r for path, r in runs.items() if not (path.match("fold-*") and path.parent in runs)]
    if not (rows := compared(whole, metric)):
        raise InputError("none of the runs has finished with a score")
    table = text_table(rows, metric)
    if out and out.suffix.lower() == ".csv":
        write_csv(out, number_table(rows, metric))
    elif out:
        write_text(out, as_latex(table) if out.suffix.lower() == ".tex" else as_markdown(table))
    print(as_markdown(table), end="")


def _finished_runs(root: Path) -> Iterator[Run]:
    if not (found := sorted(file.parent for file in root.rglob(STATE) if read_state(file.parent))):
        raise InputError("it holds no run", root)
    for folder in found:
        state = read_state(folder)
        if state["status"] != "finished":
            log.warning("Left out %s, which is %s", folder, state["status"])
        elif (folder / METRICS).exists() and (folder / "split.json").exists():
            files = upgraded_metrics(read_json(folder / METRICS)), read_json(folder / "split.json")
            label, overrides = state.get("label") or "fer3dnet", state.get("overrides", ())
            yield Run(folder, state["identity"], *files, label, overrides)
