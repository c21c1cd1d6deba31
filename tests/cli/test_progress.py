import os
import subprocess
import sys

import pytest

from tests.cli.test_commands import run

SLOW_JOB = """
import logging, sys, time
from mixspec.cli.progress import progress_shown
from mixspec.runtime.progress import report_progress

with progress_shown(quiet="--quiet" in sys.argv):
    for done in range(4):
        report_progress("Folds", done, 3, f"fold [{done}]")
        time.sleep(0.4)
        if done == 1:
            logging.getLogger("mixspec.job").info("A message.")
print("rich" in sys.modules)
"""


def on_a_terminal(*arguments):
    """What the slow job writes to a terminal, and whether it loaded the library for bars."""
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", SLOW_JOB, *arguments]
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "80"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as job:
        os.close(terminal)
        written = b""
        try:
            while chunk := os.read(screen, 4096):
                written += chunk
        except OSError:  # Linux reports the end of a terminal as an error
            pass
        os.close(screen)
        return written.decode(), job.stdout.read().strip() == b"True"


def test_a_terminal_gets_a_bar_with_the_time_left():
    shown, _ = on_a_terminal()
    for part in "Folds", "33%", " left", "fold [1]", "A message.":
        assert part in shown


def test_quiet_hides_bars_and_lines():
    assert on_a_terminal("--quiet") == ("", False)


def test_a_file_gets_plain_lines():
    job = subprocess.run([sys.executable, "-c", SLOW_JOB], capture_output=True, text=True)
    assert job.stderr == "  fold [0]\n  fold [1]\nA message.\n  fold [2]\n  fold [3]\n"
    assert job.stdout == "False\n"


def test_the_progress_of_the_demo_fits_on_a_screen(tmp_path):
    lines = run("demo", "--cows", 300, "--out", tmp_path).stderr.splitlines()
    assert lines[0].startswith("Step 1 of 4")
    assert sum(1 + len(line) // 80 for line in lines) <= 24
