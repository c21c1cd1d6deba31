"""A study's results as the sections of one report."""

from collections.abc import Iterator, Mapping

import pandas as pd

from mixspec.io.store.display import Section, ShownTable
from mixspec.io.store.result import Result, TableField
from mixspec.report.blocks import Block, Heading, Paragraph, Sections, Table
from mixspec.report.contents import SECTION_ORDER, sections_of
from mixspec.report.page import render_page
from mixspec.version import __version__


class Report(Result):
    """The report of a study. Saving it writes report.html, one file that needs no other.

    Attributes
    ----------
    steps : pandas.DataFrame
        The study's steps, and whether each ran or was reused.
    status : str
        "finished", or "not_converged" if a fit did not converge.
    """

    kind = "report"
    usual_files = ("report.html", "steps.csv")

    steps = TableField("The study's steps, and whether each ran or was reused.")

    @property
    def status(self) -> str:
        return str(self._document["status"])

    def _sections(self) -> Iterator[Section]:
        yield ShownTable(self.steps, caption=f"{self._document['title']}: see report.html")


def make_report(title: str, results: Mapping[str, Result], steps: pd.DataFrame) -> Report:
    """`results` holds each step's result under the step's name."""
    sections = _gather_sections(results)
    sections["Provenance"] = _provenance(results)
    warnings = []
    for step, result in results.items():
        if result.info.get("status") == "not_converged":
            warnings.append(f"{step} did not converge. Do not use its values.")
    page = render_page(title, warnings, sections)
    document = {"title": title, "status": "not_converged" if warnings else "finished"}
    return Report(document, {"steps.csv": steps}, _files={"report.html": page})


def _gather_sections(results: Mapping[str, Result]) -> Sections:
    """Where several steps add to one section, each gets its name as a heading."""
    by_step = {step: sections_of(result) for step, result in results.items()}
    sections: Sections = {}
    for title in SECTION_ORDER:
        contributors = [step for step in by_step if by_step[step].get(title)]
        sections[title] = []
        for step in contributors:
            if len(contributors) > 1:
                sections[title].append(Heading(step))
            sections[title] += by_step[step][title]
    return sections


def _provenance(results: Mapping[str, Result]) -> list[Block]:
    """The versions of the programs, and the files that each step read."""
    versions = {"mixspec": __version__}
    rows = []
    for step, result in results.items():
        info = result.info
        versions |= info.get("versions", {})
        for role, files in info.get("inputs", {}).items():
            for file in files:
                name = file["name"] or "a table in memory"
                rows.append((step, role, name, file["sha256"][:16], info.get("seed")))

    programs = ", ".join(f"{name} {version}" for name, version in versions.items())
    blocks: list[Block] = [Paragraph(programs)]
    if rows:
        columns = ["step", "input", "file", "sha256 begins", "seed"]
        blocks.append(Table.of(pd.DataFrame(rows, columns=columns)))
    return blocks
