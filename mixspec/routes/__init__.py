"""From spectra to breeding values: DP, IP, the joint route and the scan."""
