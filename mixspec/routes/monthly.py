"""An earlier evaluation as the source of variance components."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.inference.components import history
from mixspec.inference.components.reuse import matrices_for
from mixspec.inference.components.table import check_same_calibration
from mixspec.io.cells.numbers import numbers
from mixspec.io.reading.reader import PathLike, Reader
from mixspec.io.table import Table
from mixspec.model.build import Frame, Model
from mixspec.routes.comparison import Evaluation
from mixspec.routes.dp_and_ip import DP, IP, Matrices, trait_names


def earlier_run(
    components: Evaluation | PathLike | None, out: PathLike | None
) -> tuple[Evaluation | None, tuple[Path, ...]]:
    """The evaluation, and the file that marks it as an input."""
    if components is None or isinstance(components, Evaluation):
        return components, ()
    if out is not None and Path(out).resolve() == Path(components).resolve():
        raise InputError(
            f"{out} holds the earlier run, which would be replaced. Choose another --out folder."
        )
    return Evaluation.load(components), (Path(components, "evaluation.json").resolve(),)


def earlier_components(
    earlier: Evaluation, wanted: Sequence[str], calibration: Calibration, reader: Reader
) -> dict[str, Table]:
    given = {}
    for route in (name for name in (DP, IP) if name in wanted):
        if route not in earlier.routes:
            raise InputError(
                f"The earlier run has no {route} route. Choose the one it has with --route."
            )
        fit = earlier.routes[route].scores if route == DP else earlier.routes[route]
        if fit.status == "not_converged":
            raise InputError(
                f"The earlier {route} route did not converge. Estimate its components again."
            )
        table = reader.read(fit.components, f"earlier {route} components")
        check_same_calibration(table, calibration.fingerprint)
        given[route] = table
    return given


def matrices_of(table: Table, model: Model) -> Matrices:
    return dict(zip(model.blocks, matrices_for(table, model), strict=True))


def check_earlier_records(
    earlier: Evaluation,
    components: dict[str, Table],
    frame: Frame,
    calibration: Calibration,
    other_records: bool,
) -> list[str]:
    """Stop if too many of them are gone, unless `other_records`. Returns a note on how many are.

    `components` are the earlier run's, by route. One route tells as much as both.
    """
    route = IP if IP in components else DP
    traits = trait_names(calibration, route)
    values = np.column_stack([numbers(frame.variables.table[name]) for name in traits])
    predicted = values[:, 0]
    if route == DP:
        predicted = values @ calibration.pls.y_loadings + calibration.pls.y_mean
    turnover = history.turnover(earlier.routes[route].fitted, frame, predicted)
    if turnover:
        finding = str(turnover)
        is_excessive = turnover.is_excessive
    else:
        finding = history.far_fewer_records(components[route], frame, traits) or ""
        is_excessive = bool(finding)
    if is_excessive and not other_records:
        raise history.records_gone(finding)
    return [finding] if finding else []
