"""A fit as it is printed: matrices as matrices, and genetic parameters as papers give them."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from mixspec.io.store.display import Section, ShownTable, note_lines, with_error

_LARGEST_WITH_ERRORS = 10  # rows of a matrix that is printed with every standard error
_MOST_CLASS_MATRICES = 4
_MOST_TESTS = 20
_HEADLINES = {
    "converged": "REML converged",
    "boundary": "REML converged on the boundary",
    "not_converged": "The iteration did NOT converge",
    "given": "BLUP with given components",
}


def fit_sections(info: Mapping[str, Any], tables: Mapping[str, pd.DataFrame]) -> Iterator[Section]:
    """`info` is the fit's document, and `tables` are by name."""
    yield _headline(info)
    yield from _model_lines(info)
    yield from note_lines(info["notes"])

    components = _with_effect_names(tables["components"])
    parameters = _with_effect_names(tables["parameters"])
    if components["se"].notna().any():
        yield "Standard errors are in brackets."
    if "curve" in tables:
        yield "A number after a trait's name, as in y:1, is the degree of a Legendre polynomial."
    yield from _covariances(components)
    yield from _ratios(parameters)
    yield from _trait_matrices(parameters, info["traits"], info["genetic_term"])
    yield from _effect_correlations(components, parameters, info["genetic_term"])
    yield from _further_heritabilities(tables)

    tests = tables["wald"].dropna(subset="f")
    if 0 < len(tests) <= _MOST_TESTS:
        yield ShownTable(tests, "Wald tests:")


def _headline(info: Mapping[str, Any]) -> str:
    text = _HEADLINES[info["status"]]
    if info["iterations"]:
        text += f" after {info['iterations']} iterations"
    if "loglik_error" in info:
        text += f": log-likelihood {info['loglik']:.1f} ± {info['loglik_error']:.2g}"
    elif info["loglik"] is not None:
        text += f": log-likelihood {info['loglik']:.4f}"
        if "aic" in info:
            text += f", AIC {info['aic']:.2f}"
    backend = f", {info['backend']} backend" if info["backend"] else ""
    return f"{text} ({info['engine']} engine{backend})"


def _model_lines(info: Mapping[str, Any]) -> Iterator[str]:
    yield f"Model: {info['model']}"
    if info["weights"]:
        yield f"Weights: {info['weights']}"
    if info["residual_classes"]:
        yield f"Residual classes: {info['residual_classes']}"

    counts = info["counts"]
    records = f"Records: {counts['records_used']:,} of {counts['records_read']:,}"
    removed = [f"{why}: {count:,}" for why, count in counts["records_removed"].items() if count]
    if removed:
        records += f" (removed for {'; '.join(removed)})"
    yield records

    fixed = [f"{term}: {summary}" for term, summary in info["fixed_terms"].items()]
    random = [f"{term}: {count:,} levels" for term, count in counts["levels"].items()]
    yield f"Fixed: {', '.join(fixed) or 'none'}"
    yield f"Random: {', '.join(random) or 'none'}"


def _with_effect_names(table: pd.DataFrame) -> pd.DataFrame:
    """With "" for the labels that do not apply, and with names such as milk:maternal."""
    table = _with_labels(table, "effect1", "effect2", "class")
    return table.assign(
        name1=_joined(table["trait1"], ":", table["effect1"]),
        name2=_joined(table["trait2"], ":", table["effect2"]),
    )


def _with_labels(table: pd.DataFrame, *names: str) -> pd.DataFrame:
    labels = table.reindex(columns=list(names)).astype("str").fillna("")
    return table.assign(**labels)


def _joined(main: pd.Series, separator: str, qualifier: pd.Series) -> pd.Series:
    return main.where(qualifier == "", main + separator + qualifier)


def _cells(rows: pd.DataFrame, decimals: int | None = None) -> list[str]:
    pairs = zip(rows["estimate"], rows["se"], strict=True)
    return [with_error(estimate, error, decimals) for estimate, error in pairs]


def _ratio_cells(rows: pd.DataFrame) -> list[str]:
    """All to the same decimals, which give a typical standard error two digits."""
    errors = rows["se"][rows["se"] > 0]
    if errors.empty:
        return _cells(rows, decimals=3)
    decimals = 1 - np.floor(np.log10(errors.median()))
    return _cells(rows, int(np.clip(decimals, 2, 4)))


def _grid(rows: pd.Series, columns: pd.Series, cells: list[str]) -> pd.DataFrame:
    """A table of text, with its rows and columns in their order of appearance."""
    row_numbers, row_names = pd.factorize(rows)
    column_numbers, column_names = pd.factorize(columns)
    text = np.full((len(row_names), len(column_names)), "", object)
    text[row_numbers, column_numbers] = cells
    return pd.DataFrame(text, row_names, column_names)


def _covariances(components: pd.DataFrame) -> Iterator[ShownTable]:
    """Each matrix as a lower triangle. Single variances, and long diagonals, share one table."""
    blocks = _joined(components["term"], ", class ", components["class"])
    components = components.assign(block=blocks)
    has_many_classes = len(set(components["class"]) - {""}) > _MOST_CLASS_MATRICES
    diagonals = []
    has_hidden_covariances = False
    for block, elements in components.groupby("block", sort=False):
        variances = elements[elements["name1"] == elements["name2"]]
        is_one_of_many = has_many_classes and elements["class"].iloc[0] != ""
        if 1 < len(variances) <= _LARGEST_WITH_ERRORS and not is_one_of_many:
            matrix = _grid(elements["name2"], elements["name1"], _cells(elements))
            yield ShownTable(matrix, f"Covariance matrix of {block}:", row_labels=True)
        else:
            diagonals.append(variances)
            has_hidden_covariances |= len(variances) > 1
    if not diagonals:
        return
    variances = pd.concat(diagonals)
    table = _grid(variances["block"], variances["name1"], _cells(variances))
    if table.shape[1] > table.shape[0]:
        table = table.T
    footnote = "The covariances are in the table components." if has_hidden_covariances else ""
    yield ShownTable(table, "Variances:", footnote, row_labels=True)


def _ratios(parameters: pd.DataFrame) -> Iterator[ShownTable]:
    ratios = parameters[parameters["parameter"] != "correlation"]
    if ratios.empty:
        return
    is_share = ratios["parameter"] == "ratio"
    repeats_heritability = is_share & (ratios["term"] == "animal") & (ratios["effect1"] == "")
    names = _joined(ratios["term"], ":", ratios["effect1"]).where(is_share, ratios["parameter"])
    ratios = ratios.assign(name=names)[~repeats_heritability]
    traits = _joined(ratios["trait1"], ", class ", ratios["class"])
    table = _grid(traits, ratios["name"], _ratio_cells(ratios))
    caption = "Ratios to the phenotypic variance, the sum of all random terms and the residual:"
    yield ShownTable(table, caption, row_labels=True)


def _trait_matrices(
    parameters: pd.DataFrame, traits: list[str], genetic_term: str | None
) -> Iterator[ShownTable]:
    """Heritabilities on the diagonal, genetic correlations above it and phenotypic ones below."""
    is_correlation = parameters["parameter"] == "correlation"
    is_direct = (parameters["effect1"] == "") & (parameters["effect2"] == "")
    genetic = parameters[is_correlation & is_direct & (parameters["term"] == genetic_term)]
    phenotypic = parameters[is_correlation & (parameters["term"] == "phenotypic")]
    heritabilities = parameters[parameters["parameter"] == "heritability"]

    classes = list(phenotypic["class"].unique())
    remark = ""
    if len(classes) > _MOST_CLASS_MATRICES:
        remark = f"The other {len(classes) - 1} classes are in the table parameters."
        classes = classes[:1]
    title = "Phenotypic correlations"
    if genetic_term:
        title = "Heritabilities on the diagonal, genetic correlations above and phenotypic below"
    for name in classes:
        diagonal = heritabilities[heritabilities["class"] == name]
        below = _transposed(phenotypic[phenotypic["class"] == name])
        caption = f"{title}, in class {name}:" if name else f"{title}:"
        elements = pd.concat([diagonal, genetic, below])
        yield _ratio_matrix(elements, traits, caption, remark, square=bool(genetic_term))


def _effect_correlations(
    components: pd.DataFrame, parameters: pd.DataFrame, genetic_term: str | None
) -> Iterator[ShownTable]:
    """Where a trait has several genetic effects: direct and maternal, or those of a curve."""
    elements = components[components["term"] == genetic_term]
    is_genetic = (parameters["parameter"] == "correlation") & (parameters["term"] == genetic_term)
    has_curves = not (parameters["parameter"] == "ratio").any()
    if is_genetic.any() and (has_curves or (elements["effect1"] != "").any()):
        names = list(elements["name1"].unique())
        caption = "Correlations between the genetic effects:"
        yield _ratio_matrix(_transposed(parameters[is_genetic]), names, caption)


def _transposed(elements: pd.DataFrame) -> pd.DataFrame:
    return elements.rename(columns={"name1": "name2", "name2": "name1"})


def _ratio_matrix(
    elements: pd.DataFrame, names: list[str], caption: str, remark: str = "", square: bool = False
) -> ShownTable:
    """A large one has numbers for its columns, and only the range of its standard errors.

    A `square` one keeps its empty rows and columns, so that its diagonal stays in place.
    """
    if len(names) <= _LARGEST_WITH_ERRORS:
        cells = _ratio_cells(elements)
    else:
        cells = _cells(elements.assign(se=np.nan), decimals=2)
    matrix = _grid(elements["name1"], elements["name2"], cells)
    matrix = matrix.reindex(index=names, columns=names, fill_value="")
    if len(names) > _LARGEST_WITH_ERRORS:
        matrix.columns = [str(number) for number in range(1, len(names) + 1)]
        matrix.index = [f"{number:>2} {name}" for number, name in enumerate(names, 1)]
        errors = elements["se"].dropna()
        if len(errors):
            remark = (
                f"Standard errors run from {errors.min():.2g} to {errors.max():.2g}, and are in "
                f"the table parameters. {remark}"
            ).strip()
    if not square:
        is_filled = matrix != ""
        matrix = matrix.loc[is_filled.any(axis=1), is_filled.any(axis=0)]
    return ShownTable(matrix, caption, remark, row_labels=True)


def _further_heritabilities(tables: Mapping[str, pd.DataFrame]) -> Iterator[ShownTable]:
    within = _with_labels(tables["heritability_within"], "class")
    if len(within):
        traits = _joined(within["trait"], ", class ", within["class"])
        table = _grid(traits, "without " + within["within"], _ratio_cells(within))
        caption = "Heritability with one term left out of the denominator:"
        yield ShownTable(table, caption, row_labels=True)

    if "curve" in tables:
        along = _with_labels(tables["curve"].query("parameter == 'heritability'"), "class")
        if len(along):
            points = _joined(along["at"].map("at {:g}".format), ", class ", along["class"])
            table = _grid(points, along["trait"], _ratio_cells(along))
            yield ShownTable(table, "Heritability along the curve:", row_labels=True)

    if "heritability_sum" in tables and len(tables["heritability_sum"]):
        sums = _with_labels(tables["heritability_sum"], "class")
        traits = _joined(sums["trait"], ", class ", sums["class"])
        table = pd.DataFrame({"heritability": _ratio_cells(sums)}, list(traits))
        first, last = sums[["first", "last"]].iloc[0]
        caption = f"Heritability of the sum from {first:g} to {last:g}:"
        yield ShownTable(table, caption, row_labels=True)
