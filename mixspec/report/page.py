"""A page of HTML that needs no other file. All text is escaped, and it holds no script."""

from mixspec.report.blocks import Sections


def render_page(title: str, warnings: list[str], sections: Sections) -> bytes:
    """Fill in templates/page.html. Empty sections are left out."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("mixspec.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    filled = {name: blocks for name, blocks in sections.items() if blocks}
    template = environment.get_template("page.html")
    return template.render(title=title, warnings=warnings, sections=filled).encode()
