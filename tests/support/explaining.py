"""Tables with known causes, and trained versions to question without a server."""

from datetime import date, timedelta

import numpy as np
import pyarrow as pa

from app.inference.bundle import Bundle
from app.learning.explaining.explainer import Explainer
from app.learning.explaining.methods import explain
from app.learning.explaining.question import Question
from app.learning.progress import Monitor
from app.learning.recipe import Recipe
from app.learning.results import Evidence
from app.learning.runner import InlineRunner
from app.learning.training import train
from app.limits import Limits
from app.tables.table import from_cells

CAUSES = ["debt", "plan", "age", "noise", "region", "joined", "member"]
RISKY = {
    "debt": 82.5,
    "plan": "basic",
    "age": 40,
    "noise": 0.3,
    "region": "north",
    "joined": "2024-05-01",
    "member": True,
}
SAFE = RISKY | {"debt": 12.5, "plan": "gold"}
FILLER = "the order came on time and box was large with blue paper inside it as we had thought today"


def loans(count=1200, seed=0):
    """`late` is debt above 60 on the basic plan; `cost` is 2 * debt, plus 50 for gold; `band` is debt in thirds."""
    random = np.random.default_rng(seed)
    rows = []
    for _ in range(count):
        debt, plan = round(random.uniform(0, 100), 4), str(random.choice(["basic", "gold", "plus"], p=[0.5, 0.3, 0.2]))
        rows.append(
            {
                "debt": debt,
                "plan": plan,
                "age": None if random.random() < 0.1 else int(random.integers(18, 80)),
                "noise": round(random.normal(), 6),
                "region": str(random.choice(["north", "south", "east"])),
                "joined": str(date(2024, 1, 1) + timedelta(int(random.integers(365)))),
                "member": bool(random.random() < 0.5),
                "late": "yes" if debt > 60 and plan == "basic" else "no",
                "cost": round(10 + 2 * debt + 50 * (plan == "gold") + random.uniform(-3, 3), 3),
                "band": ["low", "middle", "high"][int(debt // 33.4)],
            }
        )
    return rows


def reviews(count=400):
    """A review is angry if it has the word `refund`."""
    random = np.random.default_rng(0)
    rows = []
    for number in range(count):
        words = [*random.choice(FILLER.split(), 9), f"secret{number}", "refund" if number % 3 == 0 else "today"]
        text = " ".join(random.permutation(words))
        rows.append({"review": text, "stars": round(random.normal(), 3), "angry": number % 3 == 0})
    return rows


TABLES = {"loans": loans, "reviews": reviews}


class Model:
    def __init__(self, rows, target, **recipe):
        features = [name for name in rows[0] if name in CAUSES] or None
        recipe = Recipe(target=target, **{"features": features, "cv": {"folds": 2}} | recipe)
        table = from_cells(pa.Table.from_pylist(rows))
        trained = train(lambda: table, recipe, InlineRunner(), Monitor(), Limits(), "")[0]
        self.evidence = Evidence.from_bytes(trained.evidence)
        self.serve(Bundle.from_bytes(trained.bundle))

    def serve(self, bundle):
        self.bundle, self.explainer = bundle, Explainer(bundle, self.evidence.fitted)

    def outputs(self, rows):
        return self.bundle.predictor.predict(self.bundle.signature.read_rows(rows))

    def predict(self, row):
        return self.bundle.task.predictions(self.outputs([row]))[0]

    def explain_all(self, rows, *methods, limits=None, **options):
        question = Question(methods=list(methods or ["contributions"]), **options)
        values = self.bundle.signature.read_rows(rows)
        return explain(self.explainer, question, self.bundle.task, values, self.outputs(rows), limits or Limits())

    def explain(self, row, *methods, **options):
        return self.explain_all([row], *methods, **options)[0]
