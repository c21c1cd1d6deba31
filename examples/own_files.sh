#!/usr/bin/env bash
# From your own files to breeding values, and next month's update.
#
#   own_files.sh DATA RESULTS
#
# DATA is a folder with the four files below. To try it: mixspec simulate --out DATA
set -euo pipefail
data=$1 results=$2

spectra=$data/spectra.parquet    # sample, and one column for each wavenumber or pin
records=$data/records.csv        # sample, cow, herd, date, parity, dim
laboratory=$data/reference.csv   # sample, and the measured trait
pedigree=$data/pedigree.csv      # animal, sire, dam
trait=bhb

# 1. Check the pedigree. Any faults are listed together.
mixspec pedigree "$pedigree" --out "$results/pedigree"

# 2. Calibrate, with whole herds held out. Add --transmittance for a raw Foss export.
mixspec calibrate "$spectra" --records "$records" --reference "$laboratory" --on sample \
    --trait "$trait" --region belay-1 --max-factors 3 --group herd --out "$results/calibration"

# 3. Predict the trait for every sample.
mixspec predict "$spectra" --calibration "$results/calibration" --out "$results/predicted.csv"

# 4. Estimate heritabilities and breeding values by DP and IP, with the model of Belay et al.
evaluate() {
    mixspec evaluate "$spectra" --records "$records" --reference "$laboratory" --on sample \
        --calibration "$results/calibration" --pedigree "$pedigree" \
        --model "~ C(parity) + month(date)
                 + cut(count(herd), [35, 100]):cut(dim, [5, 15, 25, 35, 45, 55, 65])
                 + animal(cow) + pe(cow) + (1 | herd:date)" \
        --keep "5 <= dim <= 65" --min-records herd:date=2 "$@"
}
evaluate --out "$results/evaluation"

# 5. Each month, with the new samples added to the files: BLUP alone, and what moved.
evaluate --components "$results/evaluation" --route dp --out "$results/next-month"
