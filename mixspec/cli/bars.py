"""Progress bars, drawn by rich. This is imported only on a terminal."""

import time
from datetime import timedelta
from typing import NamedTuple

from rich import progress
from rich.console import Console
from rich.table import Column
from rich.text import Text

from mixspec.runtime.progress import Progress


class _Bar(NamedTuple):
    id: progress.TaskID
    first_time: float  # of the task's first report
    first_done: float

    def expected_end(self, state: Progress, now: float) -> float | None:
        """At the mean pace since the first report."""
        steps = state.done - self.first_done
        if steps <= 0:
            return None
        seconds_a_step = (now - self.first_time) / steps
        return now + seconds_a_step * (state.total - state.done)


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
        self._bars: dict[str, _Bar] = {}

    def show(self, state: Progress) -> None:
        if state.is_finished:
            if state.task in self._bars:
                self._display.remove_task(self._bars.pop(state.task).id)
            return
        now = time.monotonic()
        if state.task not in self._bars:
            task_id = self._display.add_task(state.task, detail="", ends=None)
            self._bars[state.task] = _Bar(task_id, now, state.done)
        bar = self._bars[state.task]
        self._display.update(
            bar.id,
            completed=state.done,
            total=state.total,
            detail=state.detail,
            ends=bar.expected_end(state, now),
        )
        self._display.start()

    def print_above(self, line: str) -> None:
        self._display.console.print(Text(line), soft_wrap=True)

    def close(self) -> None:
        self._display.stop()


class _TimeLeft(progress.ProgressColumn):
    """Steps may take minutes, so it counts down between them."""

    def render(self, task: progress.Task) -> Text:
        ends = task.fields["ends"]
        if ends is None:
            return Text("")
        seconds = max(1, round(ends - time.monotonic()))
        return Text(f"{timedelta(seconds=seconds)} left", style="progress.remaining")
