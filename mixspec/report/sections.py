"""A study's results as the sections of one report."""

from collections.abc import Mapping

import pandas as pd

from mixspec.breeding.publication import Publication
from mixspec.breeding.validation import Validation
from mixspec.calibration.calibration import Calibration
from mixspec.inference.fit import Fit
from mixspec.io.store.result import Result, show
from mixspec.plots import genetics
from mixspec.plots.calibration import figures
from mixspec.report.page import heading, page, paragraph, picture, table
from mixspec.routes.comparison import Evaluation
from mixspec.routes.heritability_spectrum import Scan
from mixspec.version import __version__

_SECTIONS = (
    DATA := "Data and pedigree",
    CALIBRATION := "Calibration",
    CONVERGENCE := "Convergence",
    PARAMETERS := "Genetic parameters",
    ROUTES := "DP against IP",
    SPECTRUM := "Heritability spectrum",
    SIRES := "Top sires",
    TREND := "Genetic trend",
    OTHER := "Other results",
    SOURCES := "Provenance",
)
_TOP = 20
_MAIN_TABLES = {
    "comparison": ("summary", "pairs"),
    "standardisation": ("transfers",),
    "lrt": ("models", "test"),
    "pool": ("components",),
    "study": ("contrasts",),
}
Parts = dict[str, list[str]]


class Report(Result):
    """Tables: steps. Saving it writes report.html."""

    kind = "report"
    usual_files = ("report.html", "steps.csv")

    @property
    def status(self) -> str:
        return str(self._document["status"])

    def __repr__(self) -> str:
        return f"{self._document['title']}: see report.html\n{show(self.steps)}"


def make_report(title: str, results: Mapping[str, Result], steps: pd.DataFrame) -> Report:
    by_step = {name: _parts(result) for name, result in results.items()}
    sections: Parts = {}
    for section in _SECTIONS:
        own = {name: parts[section] for name, parts in by_step.items() if parts.get(section)}
        sections[section] = [
            part for name, parts in own.items() for part in [heading(name)] * (len(own) > 1) + parts
        ]
    sections[SOURCES] = _provenance(results)
    failed = [
        name for name, result in results.items() if result.info.get("status") == "not_converged"
    ]
    html = page(
        title, [f"{name} did not converge. Do not use its values." for name in failed], sections
    )
    document = {"title": title, "status": "not_converged" if failed else "finished"}
    return Report(document, {"steps.csv": steps}, _files={"report.html": html})


def _notes(result: Result) -> list[str]:
    return [paragraph(note) for note in result.info.get("notes", [])]


def _counts(counts: Mapping[str, object]) -> str:
    flat = pd.json_normalize(dict(counts), sep=": ").iloc[0]
    return table(
        pd.DataFrame({"what": flat.index.str.replace("_", " "), "count": flat.to_numpy(float)})[
            flat.to_numpy(bool)
        ]
    )


def _parts(result: Result) -> Parts:
    if isinstance(result, Calibration):
        about = [paragraph(line) for line in repr(result).partition("\n\n")[0].splitlines()]
        return {
            CALIBRATION: [
                *about,
                table(result.validation),
                *(picture(f, name) for name, f in figures(result).items()),
            ]
        }
    if isinstance(result, Fit):
        return _of_fits({"fit": result})
    if isinstance(result, Evaluation):
        fits = {name: fit for name, fit in result.routes.items() if "/" not in name}
        drift = [table(result.drift)] if "drift" in result.tables else []
        return _of_fits(fits) | {ROUTES: [*_notes(result), table(result.side_by_side()), *drift]}
    if isinstance(result, Validation):
        lines = [paragraph(repr(result).splitlines()[0]), table(result.lr)]
        if "forward" in result.tables:
            return {ROUTES: [*lines, table(result.forward), paragraph(result.info["verdict"])]}
        return {OTHER: lines}
    if isinstance(result, Scan):
        return {
            SPECTRUM: [
                picture(
                    genetics.ratio_spectrum(result.heritability),
                    "Variance ratios along the spectrum",
                ),
                *_notes(result),
            ]
        }
    if isinstance(result, Publication):
        sires, base = (
            result.list.query("sex == 'M' and daughters > 0"),
            paragraph(f"Base: {result.info['base']}."),
        )
        trend = (
            [picture(genetics.genetic_trend(result.trend), "Mean EBV by birth year"), base]
            if len(result.trend)
            else []
        )
        return {
            SIRES: [
                base,
                table(sires[:_TOP].drop(columns="sex"))
                if len(sires)
                else paragraph("No sire is listed."),
            ],
            TREND: trend,
        }
    if result.kind in _MAIN_TABLES:
        return {
            ROUTES if result.kind == "study" else OTHER: [
                *_notes(result),
                *(table(getattr(result, name)) for name in _MAIN_TABLES[result.kind]),
            ]
        }
    return {DATA: [_counts(result.info["counts"])]} if result.kind == "pedigree" else {}


def _of_fits(fits: Mapping[str, Fit]) -> Parts:
    infos = {name: fit.info for name, fit in fits.items()}
    first = infos.get("ip") or next(iter(infos.values()))
    states = pd.DataFrame(
        [
            {"fit": name} | {key: info[key] for key in ("status", "engine", "iterations", "loglik")}
            for name, info in infos.items()
        ]
    )
    logliks = {
        name: own
        for name, info in infos.items()
        if len(own := info.get("loglik_by_iteration", [])) > 2
    }
    notes = dict.fromkeys(note for info in infos.values() for note in info["notes"])
    parameters = pd.concat([fit.parameters.assign(fit=name) for name, fit in fits.items()])
    shown = parameters[
        parameters["parameter"].isin(["heritability", "repeatability"])
        | (parameters["term"].isin(["animal", "sire"]) & (parameters["parameter"] == "correlation"))
    ]
    curves = [
        table(fit.curve.query("parameter == 'heritability'").assign(fit=name))
        for name, fit in fits.items()
        if "curve" in fit.tables
    ]
    components = pd.concat(
        [fit.components.loc[:, :"se"].assign(fit=name) for name, fit in fits.items()]
    )
    return {
        DATA: [paragraph(f"Model: {first['model']}"), _counts(first["counts"])],
        CONVERGENCE: [
            table(states),
            *([picture(genetics.convergence(logliks), "Convergence")] if logliks else []),
            *map(paragraph, notes),
        ],
        PARAMETERS: [
            table(own.set_index("fit").reset_index()) for own in (shown, components) if len(own)
        ]
        + curves,
    }


def _provenance(results: Mapping[str, Result]) -> list[str]:
    infos = {name: result.info for name, result in results.items()}
    files = [
        (name, role, file["name"] or "a table in memory", file["sha256"][:16], info.get("seed"))
        for name, info in infos.items()
        for role, own in info.get("inputs", {}).items()
        for file in own
    ]
    versions = {"mixspec": __version__} | {
        k: v for info in infos.values() for k, v in info.get("versions", {}).items()
    }
    listing = pd.DataFrame(files, columns=["step", "input", "file", "sha256 begins", "seed"])
    return [
        paragraph(", ".join(f"{name} {version}" for name, version in versions.items())),
        *[table(listing)] * bool(files),
    ]
