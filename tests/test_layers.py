import ast
from pathlib import Path

import mixspec

LAYERS = [
    {"errors", "naming", "version", "vocabulary", "options"},
    {"runtime"},
    {"io", "linalg"},
    {"covariances"},
    {"pedigrees", "spectra"},
    {"model", "calibration", "plots"},
    {"reml"},
    {"inference"},
    {"routes"},
    {"breeding", "simulation", "estimators"},
    {"report"},
    {"api", "workflow"},
    {"cli"},
]


def imported(path):
    """The parts of the package that a file imports, in any spelling and inside functions too."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, *rest in ((prefix + alias.name).split(".") for alias in node.names):
                if package == "mixspec":
                    yield rest[0] if rest else "api"  # the top level hands out the API


def test_imports_run_one_way():
    root = Path(mixspec.__file__).parent
    depth = {name: k for k, layer in enumerate(LAYERS) for name in layer}
    for path in root.rglob("*.py"):
        if not (part := path.relative_to(root).parts[0].removesuffix(".py")).startswith("__"):
            assert all(depth.get(name, depth["api"]) <= depth[part] for name in imported(path)), (
                path
            )
