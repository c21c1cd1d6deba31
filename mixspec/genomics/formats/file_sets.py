"""The files that a name stands for. PLINK keeps one set of genotypes in three."""

from pathlib import Path

from mixspec.errors import InputError
from mixspec.io.reading.sources import expand_wildcards

_PLINK_SETS = ((".bed", ".bim", ".fam"), (".pgen", ".pvar", ".psam"))


def plink_set(path: Path) -> list[Path]:
    """The three files of which this is one, with the calls first. Empty for other formats."""
    if path.suffixes[-2:] == [".pvar", ".zst"]:
        path = path.with_suffix("")
    for suffixes in _PLINK_SETS:
        if path.suffix in suffixes:
            return [_or_compressed(path.with_suffix(suffix)) for suffix in suffixes]
    return []


def _or_compressed(path: Path) -> Path:
    compressed = Path(f"{path}.zst")
    if path.suffix == ".pvar" and compressed.exists() and not path.exists():
        return compressed
    return path


def file_sets(name: str) -> list[list[Path]]:
    """For a file, a wildcard, or the stem that PLINK's files share."""
    sets = []
    for match in expand_wildcards(name):
        path = _with_suffix(Path(match))
        if not path.is_file():
            raise InputError(
                f"{path} does not exist, or is not a file. Name the genotype files, one by one or "
                "with a wildcard."
            )
        files = plink_set(path)
        for file in files:
            if not file.is_file():
                raise InputError(f"{path} needs {file.name} beside it. Copy all three files.")
        sets.append(files if files else [path])
    return sets


def _with_suffix(path: Path) -> Path:
    candidates = [path, *(Path(f"{path}{suffixes[0]}") for suffixes in _PLINK_SETS)]
    return next((candidate for candidate in candidates if candidate.is_file()), path)
