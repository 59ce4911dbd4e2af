"""The values that a search may try."""

import math
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product

from pydantic import JsonValue

from app.errors import Invalid
from app.inference.tasks import TaskName
from app.learning.candidates import BASE, CONFLICT, PREPROCESSING, Candidate
from app.learning.catalogue.ensembles import Member
from app.learning.catalogue.entry import Params
from app.learning.recipe import Range, Recipe, TuneRecipe
from app.limits import Limits

GRID_POINTS = 5


@dataclass(frozen=True)
class Span:
    low: float
    high: float
    log: bool
    whole: bool

    def at(self, share: float) -> float:
        value = self.low * (self.high / self.low) ** share if self.log else self.low + (self.high - self.low) * share
        return round(value) if self.whole else min(max(float(f"{value:.6g}"), self.low), self.high)

    def grid(self) -> list[JsonValue]:
        """Every whole number of a short span; else a few evenly spaced points."""
        points = (
            int(self.high - self.low) + 1 if self.whole and not self.log and self.high - self.low <= 20 else GRID_POINTS
        )
        return list(dict.fromkeys(self.at(point / max(points - 1, 1)) for point in range(points)))


type Space = dict[str, list[JsonValue] | Span]


def space_of(recipe: TuneRecipe, task: TaskName, limits: Limits) -> Space:
    """The algorithm's own space leaves alone what the request has fixed."""
    search = recipe.search
    given = search.space
    if given is None:
        candidate = Candidate.of(recipe.algorithm, task, recipe.params, recipe.preprocessing)
        fixed = {*recipe.params, *(PREPROCESSING + name for name in recipe.preprocessing.shown())}
        given = {name: values for name, values in _own_space(candidate, task).items() if name not in fixed}
    space = {
        name: _span(recipe, task, name, values) if isinstance(values, Range) else values
        for name, values in given.items()
    }
    if not space:
        raise Invalid(
            "empty_space", f"There is nothing to search for {recipe.algorithm}. Give `search.space`, or use /train."
        )
    count = search.trials or (grid_size(space) if search.strategy == "grid" else 1)
    if count > limits.max_candidates:
        message = f"The search has {count:,} candidates. Set `search.trials`. {limits.describe('max_candidates')}"
        raise Invalid("too_many_candidates", message)
    return space


def _own_space(candidate: Candidate, task: TaskName) -> dict[str, list[JsonValue] | Range]:
    """An entry that only wraps a base searches the base's space."""
    entry = candidate.entry
    if entry.space or entry.nests != "base":
        return {name: values for name, values in entry.space.items() if "." in name or name in entry.params_for(task)}
    given = Member.model_validate(candidate.params["base"]).params
    return {BASE + name: values for name, values in _own_space(candidate.members[0], task).items() if name not in given}


def candidates_of(recipe: Recipe, task: TaskName, settings: Iterable[Params]) -> list[tuple[Params, Candidate]]:
    """Values that are each allowed but cannot go together, as a penalty and a solver, are passed over."""
    pairs = []
    for setting in settings:
        try:
            pairs.append((setting, Candidate.of(recipe.algorithm, task, recipe.params | setting, recipe.preprocessing)))
        except Invalid as error:
            if error.code not in (CONFLICT, "bad_preprocessing"):
                raise
    return pairs


def _span(recipe: TuneRecipe, task: TaskName, name: str, bounds: Range) -> Span:
    """Whole numbers, if the parameter refuses a fraction between the bounds."""
    try:
        candidates_of(recipe, task, [{name: bounds.low + (bounds.high - bounds.low) / math.pi}])
    except Invalid:
        if math.ceil(bounds.low) > bounds.high:
            raise
        return Span(math.ceil(bounds.low), math.floor(bounds.high), bounds.log, whole=True)
    return Span(bounds.low, bounds.high, bounds.log, whole=False)


def _axes(space: Space) -> list[list[JsonValue]]:
    return [values.grid() if isinstance(values, Span) else values for values in space.values()]


def grid_size(space: Space) -> int:
    return math.prod(map(len, _axes(space)))


def grid(space: Space) -> Iterator[Params]:
    return (dict(zip(space, values, strict=True)) for values in product(*_axes(space)))


def corners(space: Space) -> list[Params]:
    """Few settings that between them hold every value: enough to find the ones that are not allowed."""
    axes = _axes(space)
    steps = range(max(map(len, axes)))
    return [{name: axis[min(step, len(axis) - 1)] for name, axis in zip(space, axes, strict=True)} for step in steps]


def draws(space: Space, count: int, seed: int) -> list[Params]:
    """Distinct random settings; all of them if the space has no more."""
    rng = random.Random(seed)
    if not any(isinstance(values, Span) for values in space.values()) and grid_size(space) <= 10 * count:
        return rng.sample(list(grid(space)), min(count, grid_size(space)))
    drawn: dict[str, Params] = {}
    for _ in range(10 * count):
        setting = {k: v.at(rng.random()) if isinstance(v, Span) else rng.choice(v) for k, v in space.items()}
        drawn[repr(setting)] = setting
    return list(drawn.values())[:count]
