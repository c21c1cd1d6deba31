"""A two-trait repeatability model from DataFrames, and the best young candidates."""

import mixspec

study = mixspec.simulate(1000)
fit = mixspec.fit(
    study.records,
    study.pedigree,
    model="fat + protein ~ C(parity) + legendre(dim, 2) + animal(cow) + pe(cow) + (1 | herd:date)",
)
print(fit)

calves = study.pedigree.query("birth_year == 2024")["id"].astype(str)
candidates = fit.ebv[fit.ebv["id"].isin(calves)].query("trait == 'protein'")
print(candidates.nlargest(5, "ebv")[["id", "ebv", "reliability"]])
