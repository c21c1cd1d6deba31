"""A two-trait repeatability model from DataFrames, and the best young candidates."""

import mixspec

data = mixspec.simulate(1000)
fit = mixspec.fit(
    data.records,
    data.pedigree,
    model="fat + protein ~ C(parity) + legendre(dim, 2) + animal(cow) + pe(cow) + (1 | herd:date)",
)
print(fit)

calves = data.pedigree.query("birth_year == 2024")
protein = fit.ebv.query("trait == 'protein'")
is_calf = protein["id"].astype(str).isin(calves["id"].astype(str))
best_calves = protein[is_calf].nlargest(5, "ebv")
print(best_calves[["id", "ebv", "reliability"]])
