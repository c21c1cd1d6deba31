"""Direct and indirect prediction of breeding values from spectra (Belay et al. 2017)."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError
from mixspec.evaluation.estimates import Estimates
from mixspec.evaluation.solver import blup, reml
from mixspec.model.build import Frame, build_model
from mixspec.reml.solve import Settings

log = logging.getLogger(__name__)

DP, IP, IP_WITH_DP = ROUTES = "dp", "ip", "ip-dp-components"
Matrices = Mapping[str, np.ndarray]  # by term


@dataclass(frozen=True, eq=False)
class Routes:
    predicted: dict[str, Estimates] = field(default_factory=dict)  # by route
    scores: Estimates | None = None

    def components(self) -> dict[str, Matrices]:
        """What `run_routes` needs to repeat these routes on other records."""
        fitted = {DP: self.scores, IP: self.predicted.get(IP)}
        return {route: estimates.matrices for route, estimates in fitted.items() if estimates}


def trait_names(calibration: Calibration, route: str) -> list[str]:
    """The traits that a route fits."""
    scores = [f"score{k + 1}" for k in range(calibration.factors)]
    return scores if route == DP else [f"{calibration.trait}_predicted"]


def run_routes(
    frame: Frame,
    calibration: Calibration,
    settings: Settings,
    routes: Collection[str],
    given: Mapping[str, Matrices] | None = None,
) -> Routes:
    """By REML or, with the `given` components of DP's scores and of IP, by BLUP alone."""
    if not frame.fixed.has_constant:
        raise InputError(
            "Predicted traits need an intercept or a class effect. Remove '0 +' from the model."
        )

    def solve(route: str, matrices: Matrices | None) -> Estimates:
        names = trait_names(calibration, route)
        log.info("Route %s: %s of %s.", route, "BLUP" if matrices else "REML", ", ".join(names))
        model = build_model(replace(frame, formula=frame.formula.with_traits(names)))
        # One trait has nothing to gain from an anchor.
        single = len(names) == 1 and settings.engine == "anchored"
        own = replace(settings, engine="auto") if single else settings
        if matrices:
            return blup(model, [matrices[term] for term in model.term_names], own)
        return reml(model, own, route)[0]

    predicted, scores = {}, None
    if DP in routes:
        scores, pls = solve(DP, given[DP] if given else None), calibration.pls
        predicted[DP] = scores.combined(trait_names(calibration, IP)[0], pls.y_loadings, pls.y_mean)
    if IP in routes:
        predicted[IP] = solve(IP, given[IP] if given else None)
    if IP_WITH_DP in routes:
        predicted[IP_WITH_DP] = replace(
            solve(IP_WITH_DP, predicted[DP].matrices), errors=predicted[DP].errors
        )
    return Routes(predicted, scores)
