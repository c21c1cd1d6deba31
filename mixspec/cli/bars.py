"""Progress bars, drawn by rich. This is imported only on a terminal."""

import time
from datetime import timedelta

from rich import progress
from rich.console import Console
from rich.table import Column
from rich.text import Text

from mixspec.runtime.progress import Progress


class Bars:
    """A bar for each task, which vanishes when the task ends."""

    def __init__(self) -> None:
        detail = Column(no_wrap=True, overflow="ellipsis", ratio=1)
        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(bar_width=16),
            progress.TaskProgressColumn(),
            _TimeLeft(table_column=Column(no_wrap=True)),
            progress.TextColumn("{task.fields[detail]}", markup=False, table_column=detail),
            console=Console(stderr=True),
            refresh_per_second=4,
            transient=True,
            expand=True,
            redirect_stdout=False,
        )
        self._ids: dict[str, progress.TaskID] = {}

    def update(self, state: Progress, started: float) -> None:
        """`started` is the time of the task's first report."""
        now = time.time()
        ends = None
        if state.done > 0:
            ends = started + (now - started) * state.total / state.done
        if state.task not in self._ids:
            self._ids[state.task] = self._display.add_task(state.task, detail="", ends=None)
        self._display.update(
            self._ids[state.task],
            completed=state.done,
            total=state.total,
            detail=state.detail,
            ends=ends,
        )
        self._display.start()

    def remove(self, task: str) -> None:
        if task in self._ids:
            self._display.remove_task(self._ids.pop(task))

    def print_above(self, line: str) -> None:
        self._display.console.print(Text(line), soft_wrap=True)

    def close(self) -> None:
        self._display.stop()


class _TimeLeft(progress.ProgressColumn):
    """At the task's mean pace so far. Steps may take minutes, so it counts down between them."""

    def render(self, task: progress.Task) -> Text:
        ends = task.fields["ends"]
        if ends is None:
            return Text("")
        seconds = max(1, round(ends - time.time()))
        return Text(f"{timedelta(seconds=seconds)} left", style="progress.remaining")
