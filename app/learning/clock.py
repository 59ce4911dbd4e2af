import math
import time
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Clock:
    """A job's time budget, counted from when it is made."""

    budget_seconds: float = math.inf
    started: float = field(default_factory=time.monotonic)

    @property
    def used(self) -> float:
        return time.monotonic() - self.started

    @property
    def left(self) -> float:
        return self.budget_seconds - self.used
