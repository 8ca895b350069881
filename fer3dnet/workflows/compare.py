"""`fer3dnet compare`."""

import logging
from pathlib import Path

from fer3dnet.core.errors import InputError
from fer3dnet.core.files import check_output, write_text
from fer3dnet.reports.comparison import TABLE_FORMATS, Run, as_markdown, comparison_table
from fer3dnet.workflows.run_folder import METRICS, STATE, read_json, read_state

log = logging.getLogger(__name__)


def compare(folders: list[Path], out: Path | None, metric: str) -> None:
    """Tabulate the finished runs in and below the folders. The first is the reference."""
    check_output(out, *TABLE_FORMATS)
    runs: dict[Path, Run] = {}
    for root in folders:
        if not (
            found := sorted(file.parent for file in root.rglob(STATE) if read_state(file.parent))
        ):
            raise InputError("it holds no run", root)
        for folder in found:
            state = read_state(folder)
            if state["status"] != "finished":
                log.warning("Left out %s, which is %s", folder, state["status"])
            elif (folder / METRICS).exists() and (folder / "split.json").exists():
                files = read_json(folder / METRICS), read_json(folder / "split.json")
                runs[folder.resolve()] = Run(
                    state["identity"],
                    *files,
                    state.get("label") or "fer3dnet",
                    state.get("overrides", ()),
                )
    if not runs:
        raise InputError("none of the runs has finished with a score")
    table = comparison_table(list(runs.values()), metric)
    if out:
        write_text(out, TABLE_FORMATS[out.suffix.lower()](table))
    print(as_markdown(table), end="")
