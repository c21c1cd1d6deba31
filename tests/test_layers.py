import re
from pathlib import Path

import mixspec

LAYERS = [
    {"errors", "version", "vocabulary"},
    {"io", "linalg"},
    {"relationship", "spectra"},
    {"model", "calibration"},
    {"reml"},
    {"evaluation"},
    {"simulation", "report", "estimators"},
    {"api"},
    {"cli"},
]


def test_imports_run_one_way():
    root = Path(mixspec.__file__).parent
    depth = {name: k for k, layer in enumerate(LAYERS) for name in layer}
    for path in root.glob("*/**/*.py"):
        own = depth[path.relative_to(root).parts[0]]
        assert all(
            depth[name] <= own for name in re.findall(r"from mixspec\.(\w+)", path.read_text())
        ), path
