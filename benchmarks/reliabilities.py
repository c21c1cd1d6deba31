"""Approximate reliabilities against exact ones: `python -m benchmarks.reliabilities`.

Prints the manual's table for herds with stock bulls beside AI bulls.
"""

import logging
from typing import Literal

import mixspec
from benchmarks.markdown import print_header, print_row
from tests.bound_bulls import herds_with_stock_bulls, model_and_components, recorded_offspring

Engine = Literal["cg", "anchored"]

# Name: herd-years as fixed or random, traits, engine, and the population
DESIGNS: dict[str, tuple[str, int, Engine, dict[str, int]]] = {
    "Fixed herd-years": ("fixed", 1, "cg", {"herds": 2500, "size": 20, "ai_bulls": 300}),
    "Random herd-years": ("random", 1, "cg", {"herds": 2500, "size": 20, "ai_bulls": 300}),
    "Six traits": ("random", 6, "anchored", {"herds": 330, "size": 20, "ai_bulls": 80}),
    "Large herds": ("fixed", 2, "cg", {"herds": 150, "size": 150, "ai_bulls": 100}),
    "A bull in four herds": ("fixed", 2, "cg", {"herds": 1500, "size": 15, "herds_a_bull": 4}),
    "Closed for 16 years": ("fixed", 2, "cg", {"herds": 300, "size": 15, "years": 16, "closed": 1}),
}


def measure(groups: str, traits: int, engine: Engine, population: dict[str, int]) -> list[str]:
    records, pedigree = herds_with_stock_bulls(traits=traits, **population)
    model, components = model_and_components(traits, groups)
    exact = mixspec.blup(records, pedigree, model=model, components=components, engine="exact")
    result = mixspec.blup(records, pedigree, model=model, components=components, engine=engine)
    errors = (result.ebv["reliability"] - exact.ebv["reliability"]).abs().to_numpy()
    offspring, is_sire = recorded_offspring(records, pedigree, exact.ebv["id"])
    return [
        f"`{engine}`",
        f"{len(records):,}",
        str(result.info["reliability_regions"]),
        f"{errors[is_sire].mean():.4f}",
        f"{errors[offspring >= 5].max():.3f}",
        f"{errors.max():.3f}",
        f"{result.info['reliability_error']:.3f}",
    ]


def main() -> None:
    logging.disable(logging.WARNING)
    print_header("Design", "Engine", "Records", "Regions", "Sires", "Proven", "Any", "Reported")
    for name, design in DESIGNS.items():
        print_row(name, *measure(*design))


if __name__ == "__main__":
    main()
