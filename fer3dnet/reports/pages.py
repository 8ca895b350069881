"""Self-contained HTML pages."""

import base64
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fer3dnet.core.files import write_text

_TEMPLATES = Environment(
    loader=PackageLoader("fer3dnet.reports"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["inline"] = lambda png: f"data:image/png;base64,{base64.b64encode(png).decode()}"
_TEMPLATES.filters["percent"] = "{:.1%}".format


def write_page(path: Path, template: str, **values: Any) -> None:
    """Fill a template. All text is escaped, and the `inline` filter embeds PNG bytes."""
    write_text(path, _TEMPLATES.get_template(template).render(values))
