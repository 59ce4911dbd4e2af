"""Targets are trained one after another, in one job with one list of trials."""

from dataclasses import dataclass, replace

from app.learning.progress import Monitor, Progress, Trial

STEPS = 1000


@dataclass
class Turn:
    """The job's monitor as one of `count` targets sees it. `earlier` is the last trial number of those before."""

    job: Monitor
    target: str
    place: int
    count: int
    earlier: int
    has_learnt: bool = False

    @property
    def monitor(self) -> Monitor:
        resumed = [state.removeprefix(self._mark) for state in self.job.resumed if state.startswith(self._mark)]
        self.has_learnt = bool(resumed)
        return Monitor(self._on_progress, self._on_trial, self._should_stop, resumed)

    @property
    def _mark(self) -> bytes:
        return b"%d " % self.place

    def _on_progress(self, progress: Progress) -> None:
        done = round(STEPS * (self.place + progress.done / max(progress.total, 1)))
        self.job.on_progress(Progress(done, STEPS * self.count, f"{self.target}: {progress.message}"))

    def _on_trial(self, trial: Trial, state: bytes) -> None:
        self.has_learnt |= trial.state == "complete" and trial.algorithm != "baseline"
        self.job.on_trial(replace(trial, number=self.earlier + trial.number, target=self.target), self._mark + state)

    def _should_stop(self) -> bool:
        """A version needs a model for every target, so a job that is stopped still gives each its first."""
        return self.job.should_stop() and self.has_learnt
