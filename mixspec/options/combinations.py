"""Rules that refuse an option which would be ignored, given the other options.

What depends on the data, or on a calibration's method, is refused by the job that reads them.
"""

from mixspec.naming import option
from mixspec.options.command import Call
from mixspec.vocabulary import LOCAL, listed

_READING_SPECTRA = (
    "transmittance", "axis", "spectral_columns", "interpolate", "replicates", "standardisation",
)  # fmt: skip


def pedigree_rules(call: Call) -> None:
    reading = ["pedigree_columns", "repair", "monoecious", "groups", "add_founders"]
    call.require(reading, needs=["pedigree"])
    if call.get("groups") != "year":
        call.refuse(["group_years", "group_size"], f"without {option('groups', 'year')}")


def solver_rules(call: Call) -> None:
    call.require(["restart"], needs=["out"])
    if call.get("engine") == "cg":
        call.refuse(["backend"], f"with {option('engine', 'cg')}, which factors nothing")


def predicted_trait_rules(call: Call) -> None:
    """Records are screened for ruined spectra only where the traits are predictions."""
    formulas = " ".join(listed(call.get("model"))).casefold()
    if not (call.has("calibration") or "score" in formulas or "_predicted" in formulas):
        call.refuse(["keep_ruined_spectra"], "unless the traits are predicted from spectra")


def join_rules(call: Call) -> None:
    call.require(["on"], needs=["records", "reference"])


def drift_rules(call: Call) -> None:
    """For the commands that report drift by instrument and month."""
    if not (_is_standardised(call) or call.has("instrument")):
        call.refuse(["date"], f"without {option('instrument')} or {option('standardisation')}")


def standardisation_rules(call: Call) -> None:
    """For the commands that report no drift."""
    if not _is_standardised(call):
        call.refuse(["instrument", "date"], f"without {option('standardisation')}")


def training_rules(call: Call) -> None:
    """For `calibrate` and `compare`, which may also split by date."""
    if _is_standardised(call):
        return
    without = f"without {option('standardisation')}"
    call.refuse(["instrument"], without)
    if call.get("scheme") != "date":
        call.refuse(["date"], f"{without} or {option('scheme', 'date')}")


def recipe_rules(call: Call) -> None:
    """A method of `compare` with options of its own may use any common one."""
    methods = call.get("method")
    if isinstance(methods, dict) or any("=" in method for method in listed(methods)):
        return
    call.require(["residual_passes"], needs=["residual_sd"])
    if not call.has("factors"):
        return
    fixed = f"when {option('factors')} sets the count"
    call.refuse(["min_factors"], fixed)
    if call.has("residual_sd"):  # that edit chooses a count of its own
        return
    call.refuse(["factor_rule"], fixed)
    if methods in (*LOCAL, "pls-da"):
        call.refuse(["max_factors"], f"on {methods} {fixed}")


def evaluation_rules(call: Call) -> None:
    call.require(["other_records"], needs=["components"])
    call.require(["validation_model"], needs=["validation"])
    if call.has("components"):
        call.refuse(
            ["max_iterations", "restart"], f"with {option('components')}, as no REML is run"
        )
    elif call.has("route"):
        call.refuse(["top"], f"on one route without {option('components')}")


def validation_rules(call: Call) -> None:
    call.require(["on"], needs=["join"])
    call.require(["trait", *_READING_SPECTRA], needs=["calibration"])


def publication_rules(call: Call) -> None:
    call.require(["herd", "min_herds"], needs=["records"])
    call.require(["xlsx"], needs=["out"])


def _is_standardised(call: Call) -> bool:
    return call.get("standardisation") not in (None, "none")
