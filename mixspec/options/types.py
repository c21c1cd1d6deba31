"""The types that signatures name, without loading pandas or the classes of results.

Editors and type checkers see the real classes. At run time each is a stand-in of the same name.
"""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias


class _StandIn(type):
    """Its instances are those of the class of the same name, in the same package."""

    def __instancecheck__(cls, value: object) -> bool:
        for base in type(value).__mro__:
            package = base.__module__.partition(".")[0]
            if base.__name__ == cls.__name__ and package == cls.__module__:
                return True
        return False


def _stand_in(package: str, name: str) -> type:
    return _StandIn(name, (), {"__module__": package})


if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from mixspec import (
        Calibration,
        CheckedGenotypes,
        CheckedPedigree,
        Comparison,
        Evaluation,
        Fit,
        LikelihoodRatio,
        Pooled,
        Prediction,
        Publication,
        Report,
        Scan,
        Simulation,
        Standardisation,
        Study,
        Validation,
    )
    from mixspec.io.store.result import Result
else:
    Figure = _stand_in("matplotlib", "Figure")
    DataFrame = _stand_in("pandas", "DataFrame")
    Calibration = _stand_in("mixspec", "Calibration")
    CheckedGenotypes = _stand_in("mixspec", "CheckedGenotypes")
    CheckedPedigree = _stand_in("mixspec", "CheckedPedigree")
    Comparison = _stand_in("mixspec", "Comparison")
    Evaluation = _stand_in("mixspec", "Evaluation")
    Fit = _stand_in("mixspec", "Fit")
    LikelihoodRatio = _stand_in("mixspec", "LikelihoodRatio")
    Pooled = _stand_in("mixspec", "Pooled")
    Prediction = _stand_in("mixspec", "Prediction")
    Publication = _stand_in("mixspec", "Publication")
    Report = _stand_in("mixspec", "Report")
    Result = _stand_in("mixspec", "Result")
    Scan = _stand_in("mixspec", "Scan")
    Simulation = _stand_in("mixspec", "Simulation")
    Standardisation = _stand_in("mixspec", "Standardisation")
    Study = _stand_in("mixspec", "Study")
    Validation = _stand_in("mixspec", "Validation")

# Options are checked against these as they run, which a `type` statement would hide.
PathLike = str | os.PathLike[str]
# Several files may make one table.
Table: TypeAlias = PathLike | Sequence[PathLike] | DataFrame  # noqa: UP040
Texts = str | Sequence[str]

__all__ = [
    "Calibration", "CheckedGenotypes", "CheckedPedigree", "Comparison", "DataFrame", "Evaluation",
    "Figure", "Fit", "LikelihoodRatio", "PathLike", "Pooled", "Prediction", "Publication", "Report",
    "Result", "Scan", "Simulation", "Standardisation", "Study", "Table", "Texts", "Validation",
]  # fmt: skip
