"""What each kind of result adds to the report, and in which section."""

from collections.abc import Mapping

import pandas as pd

from mixspec.breeding.publication import Publication
from mixspec.breeding.validation import Validation
from mixspec.calibration.calibration import Calibration
from mixspec.inference.fit import Fit
from mixspec.io.store.result import Result
from mixspec.plots import genetics
from mixspec.plots.calibration import figures
from mixspec.report.blocks import Block, Paragraph, Picture, Sections, Table
from mixspec.routes.comparison import Evaluation
from mixspec.routes.heritability_spectrum import Scan

DATA = "Data and pedigree"
CALIBRATION = "Calibration"
CONVERGENCE = "Convergence"
PARAMETERS = "Genetic parameters"
ROUTES = "DP against IP"
SPECTRUM = "Heritability spectrum"
SIRES = "Top sires"
TREND = "Genetic trend"
OTHER = "Other results"
SECTION_ORDER = (DATA, CALIBRATION, CONVERGENCE, PARAMETERS, ROUTES, SPECTRUM, SIRES, TREND, OTHER)

_TOP_SIRES = 20
# The results that show only their notes and main tables: the section, and those tables.
_SHOWN_AS_TABLES = {
    "comparison": (OTHER, ["summary", "pairs"]),
    "genotypes": (DATA, ["summary"]),
    "standardisation": (OTHER, ["transfers"]),
    "lrt": (OTHER, ["models", "test"]),
    "pool": (OTHER, ["components"]),
    "study": (ROUTES, ["contrasts"]),
}


def sections_of(result: Result) -> Sections:
    """The blocks of one result, by section."""
    if isinstance(result, Calibration):
        return _of_calibration(result)
    if isinstance(result, Fit):
        return _of_fits({"fit": result})
    if isinstance(result, Evaluation):
        return _of_evaluation(result)
    if isinstance(result, Validation):
        return _of_validation(result)
    if isinstance(result, Scan):
        return _of_scan(result)
    if isinstance(result, Publication):
        return _of_publication(result)
    if result.kind in _SHOWN_AS_TABLES:
        section, names = _SHOWN_AS_TABLES[result.kind]
        tables = [Table.of(getattr(result, name)) for name in names]
        return {section: [*_notes(result), *tables]}
    if result.kind == "pedigree":
        return {DATA: [_counts_table(result.info["counts"])]}
    return {}


def _notes(result: Result) -> list[Block]:
    return [Paragraph(note) for note in result.info.get("notes", [])]


def _counts_table(counts: Mapping[str, object]) -> Table:
    """One row for each count that is not zero. Nested counts are named by their path."""
    flat = pd.json_normalize(dict(counts), sep=": ").iloc[0]
    labels = flat.index.str.replace("_", " ")
    table = pd.DataFrame({"what": labels, "count": flat.to_numpy(float)})
    return Table.of(table[flat.to_numpy(bool)])


def _of_calibration(calibration: Calibration) -> Sections:
    introduction, _, _ = repr(calibration).partition("\n\n")
    blocks: list[Block] = [Paragraph(line) for line in introduction.splitlines()]
    blocks.append(Table.of(calibration.validation))
    for name, figure in figures(calibration).items():
        blocks.append(Picture.of(figure, name))
    return {CALIBRATION: blocks}


def _of_evaluation(evaluation: Evaluation) -> Sections:
    comparison = [*_notes(evaluation), Table.of(evaluation.side_by_side())]
    if "drift" in evaluation.tables:
        comparison.append(Table.of(evaluation.drift))
    main_fits = {name: fit for name, fit in evaluation.routes.items() if "/" not in name}
    return _of_fits(main_fits) | {ROUTES: comparison}


def _of_validation(validation: Validation) -> Sections:
    headline = repr(validation).splitlines()[0]
    blocks: list[Block] = [Paragraph(headline), Table.of(validation.lr)]
    if "forward" not in validation.tables:
        return {OTHER: blocks}
    blocks.append(Table.of(validation.forward))
    blocks.append(Paragraph(validation.info["verdict"]))
    return {ROUTES: blocks}


def _of_scan(scan: Scan) -> Sections:
    figure = genetics.ratio_spectrum(scan.heritability)
    return {SPECTRUM: [Picture.of(figure, "Variance ratios along the spectrum"), *_notes(scan)]}


def _of_publication(publication: Publication) -> Sections:
    genetic_base = Paragraph(f"Base: {publication.info['base']}.")
    sections: Sections = {SIRES: [genetic_base]}
    sires = publication.list.query("sex == 'M' and daughters > 0")
    if len(sires):
        sections[SIRES].append(Table.of(sires.head(_TOP_SIRES).drop(columns="sex")))
    else:
        sections[SIRES].append(Paragraph("No sire is listed."))
    if len(publication.trend):
        figure = genetics.genetic_trend(publication.trend)
        sections[TREND] = [Picture.of(figure, "Mean EBV by birth year"), genetic_base]
    return sections


def _of_fits(fits: Mapping[str, Fit]) -> Sections:
    """The data are described by the IP fit, or else by the first."""
    described = "ip" if "ip" in fits else next(iter(fits))
    info = fits[described].info
    return {
        DATA: [Paragraph(f"Model: {info['model']}"), _counts_table(info["counts"])],
        CONVERGENCE: _convergence(fits),
        PARAMETERS: _genetic_parameters(fits),
    }


def _convergence(fits: Mapping[str, Fit]) -> list[Block]:
    states = []
    histories = {}
    notes = []
    for name, fit in fits.items():
        info = fit.info
        state = {key: info[key] for key in ("status", "engine", "iterations", "loglik")}
        states.append({"fit": name} | state)
        logliks = info.get("loglik_by_iteration", [])
        if len(logliks) > 2:
            histories[name] = logliks
        notes += info["notes"]

    blocks: list[Block] = [Table.of(pd.DataFrame(states))]
    if histories:
        blocks.append(Picture.of(genetics.convergence(histories), "Convergence"))
    blocks += [Paragraph(note) for note in dict.fromkeys(notes)]
    return blocks


def _genetic_parameters(fits: Mapping[str, Fit]) -> list[Block]:
    """Ratios and genetic correlations, variance components, and any heritability curves."""
    parameters = _stacked({name: fit.parameters for name, fit in fits.items()})
    is_ratio = parameters["parameter"].isin(["heritability", "repeatability"])
    is_correlation = parameters["parameter"] == "correlation"
    is_genetic = parameters["term"].isin(["animal", "sire"])
    main_parameters = parameters[is_ratio | (is_genetic & is_correlation)]
    components = _stacked({name: fit.components.loc[:, :"se"] for name, fit in fits.items()})

    blocks: list[Block] = [Table.of(rows) for rows in (main_parameters, components) if len(rows)]
    for name, fit in fits.items():
        if "curve" in fit.tables:
            heritabilities = fit.curve.query("parameter == 'heritability'")
            blocks.append(Table.of(heritabilities.assign(fit=name)))
    return blocks


def _stacked(tables: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """The fits' tables one below another, with each fit's name in a first column."""
    return pd.concat(tables, names=["fit"]).reset_index("fit")
