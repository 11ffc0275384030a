"""Progress on a terminal, for work that turns out to be long."""

import threading
import time
from typing import Self

from ..progress import Task
from ..rendering.styles import printable

_PATIENCE = 0.7
"""Seconds before a bar shows, so that quick commands never flash one."""
_REFRESH = 0.1
"""Seconds between redraws: smooth to the eye, and too rare to cost time."""


class ProgressBar:
    """Shows the open tasks once the outermost has run for a while, so that quick commands never import Rich."""

    def __init__(self) -> None:
        self._started: dict[Task, float] = {}
        self._idle = threading.Event()
        self._painter: threading.Thread | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *problem: object) -> None:
        self._stop()

    def begin(self, task: Task) -> None:
        self._started[task] = time.monotonic()
        if not self._painter:
            self._idle.clear()
            self._painter = threading.Thread(target=self._paint, daemon=True)
            self._painter.start()

    def end(self, task: Task) -> None:
        self._started.pop(task, None)
        if not self._started:
            self._stop()

    def _stop(self) -> None:
        """Clear the line before anything else is printed."""
        self._idle.set()
        if self._painter:
            self._painter.join()
        self._painter = None

    def _paint(self) -> None:
        if self._idle.wait(_PATIENCE):
            return
        from rich import progress
        from rich.console import Console

        columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
        display = progress.Progress(
            *columns,
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
        )
        shown: dict[Task, progress.TaskID] = {}
        with display:
            while not self._idle.wait(_REFRESH):
                slow = [task for task, start in self._started.copy().items() if time.monotonic() - start > _PATIENCE]
                for task in shown.keys() - slow:
                    display.remove_task(shown.pop(task))
                for task in slow:
                    if task not in shown:
                        shown[task] = display.add_task(printable(task.description), total=task.total)
                    display.update(shown[task], completed=task.done)
                display.refresh()
