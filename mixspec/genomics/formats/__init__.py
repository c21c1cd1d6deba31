"""One reader for each format of genotype files."""
