import numpy as np
import pytest


@pytest.fixture
def shop(api):
    """The id of a small dataset in which `spend` is a line in `visits`, and `left` mostly follows `plan`."""
    random = np.random.default_rng(0)
    rows = [
        {
            "visits": (visits := int(random.integers(30))),
            "plan": (plan := str(random.choice(["basic", "gold"]))),
            "spend": round(3 * visits + 10 + random.normal(0, 2), 2),
            "left": "yes" if random.random() < (0.8 if plan == "basic" else 0.1) else "no",
        }
        for _ in range(80)
    ]
    return api.upload(rows)


@pytest.fixture
def quick(shop):
    """The body of a job that takes almost no time."""
    recipe = {"algorithm": "linear_regression", "features": ["visits"], "cv": {"folds": 2}}
    return {"dataset": shop, "target": "spend", "model": "m", **recipe}
