"""The `mixspec` program."""

import gc

from mixspec.cli import main


def launch() -> None:
    # Importing the libraries makes many objects and no garbage. Collecting rarely, and not at
    # all on exit, saves a sixth of a small job's time.
    gc.set_threshold(1_000_000)
    try:
        main()
    finally:
        gc.freeze()


if __name__ == "__main__":
    launch()
