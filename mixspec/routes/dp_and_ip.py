"""Direct and indirect prediction of breeding values from spectra (Belay et al. 2017)."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError, examples
from mixspec.inference.estimates import Estimates
from mixspec.inference.solver import Settings, blup, reml
from mixspec.model.build import Frame, Model, build_model
from mixspec.naming import option

log = logging.getLogger(__name__)

DP = "dp"  # fit the factor scores, and combine their EBVs
IP = "ip"  # fit the predicted trait
IP_WITH_DP = "ip-dp-components"  # BLUP of the predicted trait, with the components that DP implies
ROUTES = (DP, IP, IP_WITH_DP)
Matrices = Mapping[str, np.ndarray]  # by term


@dataclass(frozen=True, eq=False)
class Routes:
    predicted: dict[str, Estimates] = field(default_factory=dict)  # by route
    scores: Estimates | None = None

    def components(self) -> dict[str, Matrices]:
        """What `run_routes` needs to repeat these routes on other records."""
        fitted = {DP: self.scores, IP: self.predicted.get(IP)}
        return {route: estimates.matrices for route, estimates in fitted.items() if estimates}

    def resting_on(self, main: Routes) -> Routes:
        """These routes, marked wherever the components that they took did not converge."""
        predicted = {
            route: _no_better_than(estimates, main.predicted[route])
            for route, estimates in self.predicted.items()
        }
        scores = None
        if self.scores and main.scores:
            scores = _no_better_than(self.scores, main.scores)
        return Routes(predicted, scores)


def _no_better_than(estimates: Estimates, source: Estimates) -> Estimates:
    """BLUP has not converged if the estimation of its components has not."""
    if source.outcome.status != "not_converged":
        return estimates
    return replace(estimates, outcome=replace(estimates.outcome, status="not_converged"))


def trait_names(calibration: Calibration, route: str) -> list[str]:
    """The traits that a route fits."""
    if route == DP:
        return [f"score{k + 1}" for k in range(calibration.factors)]
    return [f"{calibration.response.fitted_name(calibration.trait)}_predicted"]


def one_trait(calibration: Calibration, trait: str | None) -> Calibration:
    response = calibration.response
    if response.classes:
        raise InputError(
            f"{calibration.method} predicts classes. Breeding values need a regression method."
        )
    if trait is None and len(response.traits) > 1:
        raise InputError(
            f"The calibration predicts {examples(response.traits)}. Choose one with "
            f"{option('trait')}."
        )
    return calibration.for_trait(trait or calibration.trait)


def _why_no_dp(calibration: Calibration) -> str:
    return (
        f"There is no DP, because a {calibration.method} calibration has no factor scores. "
        f"Calibrating with {option('pc_scores')} gives it principal component scores."
    )


def possible_routes(calibration: Calibration, route: str | None) -> list[str]:
    if route == DP and not calibration.factors:
        raise InputError(_why_no_dp(calibration))
    if route:
        return [route]
    return list(ROUTES) if calibration.factors else [IP]


def describe_prediction(calibration: Calibration) -> list[str]:
    """What the results of all routes are about, and on which scale."""
    trait = calibration.trait
    covariates = [covariate.column for covariate in calibration.predictor.covariates]
    notes = [
        f"These describe {trait} as predicted from spectra, not as measured. "
        f"The calibration's validated R² is {calibration.validated_r2:.3f}."
    ]
    if calibration.response.log:
        notes.append(
            f"All results are on the scale of the natural logarithm of {trait}: "
            "an EBV of 0.1 means about 10% more."
        )
    if covariates:
        notes.append(
            f"The prediction, and any scores, include {', '.join(covariates)}. "
            "Results are on the scale of that whole prediction, so they take in the genetics of "
            "these too."
        )
    if not calibration.factors:
        notes.append(_why_no_dp(calibration))
    return notes


def route_model(frame: Frame, calibration: Calibration, route: str) -> Model:
    return build_model(frame.with_traits(trait_names(calibration, route)))


def run_routes(
    frame: Frame,
    calibration: Calibration,
    settings: Settings,
    routes: Collection[str],
    known: Mapping[str, Matrices] | None = None,
) -> Routes:
    """By REML or, with the `known` components of DP's scores and of IP, by BLUP alone."""
    if not frame.fixed.has_constant:
        raise InputError(
            "Predicted traits need an intercept or a class effect. Remove '0 +' from the model."
        )
    known = known or {}
    predicted = {}
    scores = None
    if DP in routes:
        scores = _solve(frame, calibration, DP, settings, known.get(DP))
        trait = trait_names(calibration, IP)[0]
        predicted[DP] = scores.combined(trait, calibration.pls.y_loadings, calibration.pls.y_mean)
    if IP in routes:
        predicted[IP] = _solve(frame, calibration, IP, settings, known.get(IP))
    if IP_WITH_DP in routes:
        direct = predicted[DP]
        errors = None if known else direct.errors
        borrowing = _solve(frame, calibration, IP_WITH_DP, settings, direct.matrices, errors)
        predicted[IP_WITH_DP] = _no_better_than(borrowing, direct)
    return Routes(predicted, scores)


def _solve(
    frame: Frame,
    calibration: Calibration,
    route: str,
    settings: Settings,
    matrices: Matrices | None,
    errors: Matrices | None = None,
) -> Estimates:
    """One route: by BLUP with these matrices and their sampling errors, or without them by REML."""
    traits = trait_names(calibration, route)
    log.info("Route %s: %s of %s.", route, "BLUP" if matrices else "REML", ", ".join(traits))
    model = route_model(frame, calibration, route)
    if not matrices:
        return reml(model, settings, route)[0]
    unknown = [
        name
        for name, block in model.blocks.items()
        if len(matrices.get(name, ())) != len(block.effects)
    ]
    if unknown:
        raise InputError(
            f"The validation model's {examples(unknown)} has no such component in the main "
            "model. Remove it."
        )
    ordered_errors = [errors[name] for name in model.blocks] if errors else None
    return blup(model, [matrices[name] for name in model.blocks], settings, ordered_errors)
