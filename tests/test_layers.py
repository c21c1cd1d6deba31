import ast
import re
from pathlib import Path

import mixspec

ROOT = Path(mixspec.__file__).parent
LAYERS = [
    {"errors", "naming", "version", "vocabulary", "options"},
    {"runtime"},
    {"io", "linalg"},
    {"covariances"},
    {"pedigrees", "genomics", "spectra"},
    {"model", "calibration", "plots"},
    {"reml"},
    {"inference"},
    {"routes"},
    {"breeding", "simulation", "estimators"},
    {"report"},
    {"api", "workflow"},
    {"cli"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}
FOR_TYPE_CHECKERS = ROOT / "options/types.py"  # it names the results' classes, and loads none


def imported_names(path):
    """The dotted names that a file imports, in any spelling and inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_imports_run_one_way():
    for path in ROOT.rglob("*.py"):
        importer = path.relative_to(ROOT).parts[0].removesuffix(".py")
        if importer.startswith("__") or path == FOR_TYPE_CHECKERS:
            continue
        for name in imported_names(path):
            package, _, inside = name.partition(".")
            if package == "mixspec":
                # Any other name is one that the top level hands out, which is the API.
                depth = DEPTH.get(inside.partition(".")[0], DEPTH["api"])
                assert depth <= DEPTH[importer], (path, name)


def test_no_package_shares_a_name_with_a_public_function():
    """Importing such a package would put it in the function's place."""
    modules = {path.stem for path in ROOT.iterdir()}
    assert not modules & set(mixspec.__all__)


def test_only_the_command_line_spells_flags():
    """Other code names options through `naming.option`, so that Python users see Python's names."""
    for path in ROOT.rglob("*.py"):
        if path.relative_to(ROOT).parts[0] not in ("cli", "naming.py"):
            assert not re.findall(r"(?<![\w-])--[a-z][\w-]*", path.read_text()), path
