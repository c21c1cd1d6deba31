"""The `mixspec` program."""

import gc
import io
import sys

from mixspec.cli import main


def launch() -> None:
    # Importing the libraries makes many objects and no garbage. Collecting rarely, and not at
    # all on exit, saves a sixth of a small job's time.
    gc.set_threshold(1_000_000)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # Windows redirects in cp1252, without χ
    try:
        main(windows_expand_args=False)  # or a formula's ~ would become the home folder
    finally:
        gc.freeze()


if __name__ == "__main__":
    launch()
