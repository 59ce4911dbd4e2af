import json
from functools import cache

import pytest

from tests.support.explaining import TABLES, Model


@pytest.fixture(scope="session")
def model():
    """Trains on a generated table, once for each recipe."""
    trained = cache(lambda table, target, recipe: Model(TABLES[table](), target, **json.loads(recipe)))
    return lambda table, target, algorithm, **recipe: trained(
        table, target, json.dumps({"algorithm": algorithm, **recipe})
    )
