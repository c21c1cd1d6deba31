"""How accurate DP and IP are with one to three PLS factors, where the true values are known."""

import mixspec

study = mixspec.simulate(600)
files = {"records": study.records, "reference": study.reference, "on": "sample"}
for factors in 1, 2, 3:
    calibration = mixspec.calibrate(
        study.spectra, trait="bhb", factors=factors, group="herd", **files
    )
    evaluation = mixspec.evaluate(
        study.spectra,
        calibration,
        study.pedigree,
        model="~ C(parity) + dim + animal(cow) + pe(cow) + (1 | herd:date)",
        true_bv=study.true_bv,
        **files,
    )
    accuracy = evaluation.comparison.query("statistic == 'accuracy'").set_index("route")["estimate"]
    print(f"{factors} factor(s): DP {accuracy['dp']:.3f}, IP {accuracy['ip']:.3f}")
