"""Direct and indirect prediction of breeding values from spectra (Belay et al. 2017)."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from mixspec.calibration.calibration import Calibration
from mixspec.errors import InputError, examples
from mixspec.inference.estimates import Estimates
from mixspec.inference.solver import blup, reml
from mixspec.model.build import Frame, Model, build_model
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

    def resting_on(self, main: "Routes") -> "Routes":
        """These routes, marked wherever the components that they took did not converge."""
        predicted = {
            route: _no_better_than(estimates, main.predicted[route])
            for route, estimates in self.predicted.items()
        }
        scores = self.scores and main.scores and _no_better_than(self.scores, main.scores)
        return Routes(predicted, scores)


def _no_better_than(estimates: Estimates, source: Estimates) -> Estimates:
    """BLUP has not converged if the estimation of its components has not."""
    if source.outcome.status != "not_converged":
        return estimates
    return replace(estimates, outcome=replace(estimates.outcome, status="not_converged"))


def trait_names(calibration: Calibration, route: str) -> list[str]:
    """The traits that a route fits."""
    scores = [f"score{k + 1}" for k in range(calibration.factors)]
    return (
        scores
        if route == DP
        else [f"{calibration.response.fitted_name(calibration.trait)}_predicted"]
    )


def one_trait(calibration: Calibration, trait: str | None) -> Calibration:
    response = calibration.response
    if response.classes:
        raise InputError(
            f"{calibration.method} predicts classes. Breeding values need a regression method."
        )
    if trait is None and len(response.traits) > 1:
        raise InputError(
            f"The calibration predicts {examples(response.traits)}. Choose one with --trait."
        )
    return calibration.for_trait(trait or calibration.trait)


def _why_no_dp(calibration: Calibration) -> str:
    return (
        f"There is no DP, because a {calibration.method} calibration has no factor scores. "
        "Calibrating with --pc-scores K gives it principal component scores."
    )


def possible_routes(calibration: Calibration, route: str | None) -> list[str]:
    if route == DP and not calibration.factors:
        raise InputError(_why_no_dp(calibration))
    return [route] if route else list(ROUTES) if calibration.factors else [IP]


def describe_prediction(calibration: Calibration) -> list[str]:
    """What the results of all routes are about, and on which scale."""
    trait, covariates = calibration.trait, calibration.predictor.covariates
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
            f"The prediction, and any scores, include {', '.join(c.column for c in covariates)}. "
            "Results are on the scale of that whole prediction, so they take in the genetics of "
            "these too."
        )
    return notes + [_why_no_dp(calibration)] * (not calibration.factors)


def route_model(frame: Frame, calibration: Calibration, route: str) -> Model:
    return build_model(replace(frame, spec=frame.spec.with_traits(trait_names(calibration, route))))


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

    def solve(route: str, matrices: Matrices | None, errors: Matrices | None = None) -> Estimates:
        names = trait_names(calibration, route)
        log.info("Route %s: %s of %s.", route, "BLUP" if matrices else "REML", ", ".join(names))
        model = route_model(frame, calibration, route)
        # One trait has nothing to gain from an anchor.
        single = len(names) == 1 and settings.engine == "anchored"
        own = replace(settings, engine="auto") if single else settings
        if matrices:
            if unknown := [
                name
                for name, block in model.blocks.items()
                if len(matrices.get(name, ())) != len(block.effects)
            ]:
                raise InputError(
                    f"The validation model's {examples(unknown)} has no such component in the main "
                    "model. Remove it."
                )
            in_order = [errors[name] for name in model.blocks] if errors else None
            return blup(model, [matrices[name] for name in model.blocks], own, in_order)
        return reml(model, own, route)[0]

    predicted, scores = {}, None
    if DP in routes:
        scores, pls = solve(DP, given[DP] if given else None), calibration.pls
        predicted[DP] = scores.combined(trait_names(calibration, IP)[0], pls.y_loadings, pls.y_mean)
    if IP in routes:
        predicted[IP] = solve(IP, given[IP] if given else None)
    if IP_WITH_DP in routes:
        errors = None if given else predicted[DP].errors
        borrowing = solve(IP_WITH_DP, predicted[DP].matrices, errors)
        predicted[IP_WITH_DP] = _no_better_than(borrowing, predicted[DP])
    return Routes(predicted, scores)
