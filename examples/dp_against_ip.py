"""How accurate DP and IP are with one to three PLS factors, where the true values are known."""

import mixspec

data = mixspec.simulate(600)
for factors in 1, 2, 3:
    calibration = mixspec.calibrate(
        data.spectra,
        records=data.records,
        reference=data.reference,
        on="sample",
        trait="bhb",
        factors=factors,
        group="herd",
    )
    evaluation = mixspec.evaluate(
        data.spectra,
        calibration,
        data.pedigree,
        records=data.records,
        reference=data.reference,
        on="sample",
        model="~ C(parity) + dim + animal(cow) + pe(cow) + (1 | herd:date)",
        true_bv=data.true_bv,
    )
    accuracies = evaluation.comparison.query("statistic == 'accuracy'")
    accuracy = accuracies.set_index("route")["estimate"]
    print(f"{factors} factor(s): DP {accuracy['dp']:.3f}, IP {accuracy['ip']:.3f}")
