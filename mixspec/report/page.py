"""A page of HTML that needs no other file. All text is escaped, and it holds no script."""

import base64
from collections.abc import Iterable
from html import escape

import pandas as pd
from matplotlib.figure import Figure

from mixspec.plots.style import png

_MOST_ROWS = 120
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2530; background: #fff; max-width: 60rem;
       margin: 0 auto; padding: 1.5rem; overflow-wrap: break-word }
h1 { margin-bottom: .3rem } h3 { margin-bottom: .3rem; color: #4a5866 }
h2 { margin-top: 2.2rem; border-bottom: 2px solid #1b6ca8 }
nav { display: flex; flex-wrap: wrap; gap: 0 1.1rem } a { color: #1b6ca8 }
img { display: block; max-width: 100% } .table { overflow-x: auto; margin: .6rem 0 }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .7rem; text-align: left; border-bottom: 1px solid #dde3e9 }
th { background: #eef3f8 } .number { text-align: right; white-space: nowrap }
.warning { background: #fdecea; border-left: 4px solid #b3261e; padding: .5rem .8rem }
"""


def paragraph(text: str, warning: bool = False) -> str:
    return f"<p{' class=warning' * warning}>{escape(text)}</p>"


def heading(text: str) -> str:
    return f"<h3>{escape(text)}</h3>"


def picture(figure: Figure, description: str) -> str:
    data = base64.b64encode(png(figure)).decode()
    shown = f'alt="{escape(description)}" width="{96 * figure.get_figwidth():.0f}"'
    return f'<img {shown} src="data:image/png;base64,{data}">'


def _text(value: object) -> str:
    if isinstance(value, float):
        return (
            ""
            if pd.isna(value)
            else f"{value:.0f}"
            if value.is_integer() or abs(value) >= 1e3
            else f"{value:.4g}"
        )
    return "" if value is None else str(value)


def table(rows: pd.DataFrame) -> str:
    """Without empty columns, and cut short if it is long."""
    rows = rows.dropna(axis=1, how="all")
    kinds = [" class=number" * (dtype.kind in "fi") for dtype in rows.dtypes]

    def line(tag: str, cells: Iterable[object]) -> str:
        return (
            "<tr>"
            + "".join(
                f"<{tag}{kind}>{escape(_text(cell))}</{tag}>"
                for kind, cell in zip(kinds, cells, strict=True)
            )
            + "</tr>"
        )

    body = "".join(line("td", cells) for cells in rows[:_MOST_ROWS].itertuples(index=False))
    more = paragraph(f"The files hold {len(rows) - _MOST_ROWS:,} more rows.") * (
        len(rows) > _MOST_ROWS
    )
    head = f"<thead>{line('th', rows.columns).replace('_', '_<wbr>')}</thead>"
    return f"<div class=table><table>{head}<tbody>{body}</tbody></table></div>{more}"


def page(title: str, warnings: list[str], sections: dict[str, list[str]]) -> bytes:
    filled = {name: parts for name, parts in sections.items() if parts}
    flags = "".join(paragraph(text, warning=True) for text in warnings)
    links = "".join(f'<a href="#s{k}">{escape(name)}</a>' for k, name in enumerate(filled))
    body = "".join(
        f'<section id="s{k}"><h2>{escape(name)}</h2>{"".join(parts)}</section>\n'
        for k, (name, parts) in enumerate(filled.items())
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta '
        f'charset="utf-8"><title>{escape(title)}</title>'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, '
        f'initial-scale=1"><style>{_STYLE}</style></head>\n'
        f"<body><h1>{escape(title)}</h1><nav>{links}</nav>{flags}\n{body}</body></html>\n"
    ).encode()
