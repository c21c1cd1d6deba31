"""An earlier evaluation as the source of variance components."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.inference.components import history, reuse
from mixspec.inference.components.table import check_same_calibration
from mixspec.io.cells.numbers import numbers
from mixspec.io.reading.reader import PathLike, Reader
from mixspec.io.table import Table
from mixspec.model.build import Frame, Model
from mixspec.model.specification import Specification
from mixspec.naming import option
from mixspec.routes.comparison import Evaluation
from mixspec.routes.dp_and_ip import DP, IP, Matrices, route_model, trait_names


@dataclass(frozen=True, eq=False)
class EarlierRun:
    evaluation: Evaluation
    components: dict[str, Table]  # by route
    calibration: Calibration
    paths: tuple[Path, ...]  # the file that marks it as an input, if it was opened from a folder

    def completed(self, spec: Specification) -> Specification:
        """With that run's curve limits, weights and residual classes, where it has none."""
        for table in self.components.values():
            spec = reuse.completed(spec, table)
        return spec

    def matrices(self, frame: Frame) -> dict[str, Matrices]:
        """By route, for the routes' models on this frame."""
        by_route: dict[str, Matrices] = {}
        for route, table in self.components.items():
            by_route[route] = matrices_by_term(table, route_model(frame, self.calibration, route))
        return by_route

    def check_records(self, frame: Frame, other_records: bool) -> list[str]:
        """Stop if too many of its records are gone, unless `other_records`. Else note how many.

        One route tells as much as both.
        """
        route = IP if IP in self.components else DP
        traits = trait_names(self.calibration, route)
        values = np.column_stack([numbers(frame.variables.table[name]) for name in traits])
        predicted = values[:, 0]
        if route == DP:
            pls = self.calibration.pls
            predicted = values @ pls.y_loadings + pls.y_mean
        turnover = history.turnover(self.evaluation.routes[route].fitted, frame, predicted)
        finding: str | None
        if turnover:
            finding = str(turnover)
            is_excessive = turnover.is_excessive
        else:
            finding = history.far_fewer_records(self.components[route], frame, traits)
            is_excessive = True
        if finding is None:
            return []
        if is_excessive and not other_records:
            raise history.records_gone(finding)
        return [finding]


def open_earlier_run(
    source: Evaluation | PathLike,
    out: PathLike | None,
    routes: Sequence[str],
    calibration: Calibration,
    reader: Reader,
) -> EarlierRun:
    paths: tuple[Path, ...] = ()
    if not isinstance(source, Evaluation):
        if out is not None and Path(out).resolve() == Path(source).resolve():
            raise InputError(
                f"{out} holds the earlier run, which would be replaced. Choose another "
                f"{option('out')} folder."
            )
        paths = (Path(source, "evaluation.json").resolve(),)
        source = Evaluation.load(source)
    components = earlier_components(source, routes, calibration, reader)
    return EarlierRun(source.with_text_ids(), components, calibration, paths)


def earlier_components(
    earlier: Evaluation, wanted: Sequence[str], calibration: Calibration, reader: Reader
) -> dict[str, Table]:
    """By route: the components of DP's scores, and those of IP."""
    components = {}
    for route in DP, IP:
        if route not in wanted:
            continue
        if route not in earlier.routes:
            raise InputError(
                f"The earlier run has no {route} route. Choose the one it has with "
                f"{option('route')}."
            )
        fit = earlier.routes[route].scores if route == DP else earlier.routes[route]
        if fit.status == "not_converged":
            raise InputError(
                f"The earlier {route} route did not converge. Estimate its components again."
            )
        table = reader.read(fit.components, f"earlier {route} components")
        check_same_calibration(table, calibration.fingerprint)
        components[route] = table
    return components


def matrices_by_term(components: Table, model: Model) -> Matrices:
    return dict(zip(model.blocks, reuse.matrices_for(components, model), strict=True))
