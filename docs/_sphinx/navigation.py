"""Makes a site of pages that are written to be read in the repository as well."""

import re
from pathlib import Path

from sphinx.application import Sphinx

# Files beside docs/ that become pages of the site, by the name of that page.
OUTER_PAGES = {"README.md": "generated/readme.md", "CHANGELOG.md": "generated/changelog.md"}
REFERENCE_PAGES = [
    "generated/commands",
    "generated/functions",
    "generated/results",
    "generated/estimators",
]

_SECTION = re.compile(r"^## (.*)\n((?:(?!## ).*\n)*)", re.M)
_LISTED_PAGE = re.compile(r"^- \[(.*?)\]\(([\w/-]+)\.md\)", re.M)
_RELATIVE_LINK = re.compile(r"\]\((?!#|\w+://)")


def setup(app: Sphinx) -> dict[str, bool]:
    app.connect("builder-inited", copy_outer_pages)
    app.connect("source-read", adapt_page)
    return {"parallel_read_safe": True}


def copy_outer_pages(app: Sphinx) -> None:
    """Their links start at the repository's root, which is two folders above the copies."""
    docs = Path(app.srcdir)
    for name, page in OUTER_PAGES.items():
        text = (docs.parent / name).read_text(encoding="utf-8")
        text = _RELATIVE_LINK.sub("](../../", text)
        text = text.replace("](../../docs/", "](../")
        (docs / page).parent.mkdir(exist_ok=True)
        (docs / page).write_text(text, encoding="utf-8")


def adapt_page(app: Sphinx, page_name: str, source: list[str]) -> None:
    """Point links at the copies of outer pages. Links to other outer files become downloads."""
    text = source[0]
    for name, page in OUTER_PAGES.items():
        text = text.replace(f"](../{name}", f"]({page}")
        text = text.replace(f"](../../{name}", f"](../{page}")
    if page_name == "index":
        text = _SECTION.sub(_with_contents, text)
    source[0] = text


def _with_contents(section: re.Match[str]) -> str:
    """Each section of the index is a group in the sidebar, with the pages that it lists."""
    heading, body = section.groups()
    entries = [f"{title} <{page}>" for title, page in _LISTED_PAGE.findall(body)]
    if heading == "Reference":
        entries = REFERENCE_PAGES + entries
        links = [f"- [](/{page}.rst)\n" for page in REFERENCE_PAGES]
        body = body.replace("\n- [", "\n" + "".join(links) + "- [", 1)
    contents = ["```{toctree}", ":hidden:", f":caption: {heading}", "", *entries, "```"]
    return f"## {heading}\n{body}\n" + "\n".join(contents) + "\n\n"
