import pytest
from numpy.testing import assert_allclose

import mixspec
from mixspec import InputError


def test_only_the_validation_set_has_reference_values():
    study = mixspec.simulate(200, reference_samples=200)
    training = study.reference[:100]
    reference = study.reference[100:]
    calibration = mixspec.calibrate(study.spectra, trait="bhb", reference=training, factors=2)
    is_measured = study.spectra["sample"].isin(reference["sample"])
    main = study.spectra[~is_measured]
    held_out = study.spectra[is_measured]

    def evaluate(**options):
        options |= {"records": study.records, "on": "sample", "route": "ip"}
        return mixspec.evaluate(main, calibration, study.pedigree, model="~ animal(cow)", **options)

    apart = evaluate(reference=reference, validation=held_out).comparison
    merged = evaluate(validation=held_out.merge(reference, on="sample")).comparison
    assert "r2_reference" in apart["statistic"].tolist()
    assert_allclose(apart["estimate"], merged["estimate"])
    with pytest.raises(InputError, match="No row of"):
        evaluate(reference=reference)
