import pyarrow as pa
import pytest

from app.inference.bundle import Bundle
from app.learning.progress import Monitor
from app.learning.recipe import Recipe, TuneRecipe
from app.learning.reports.version import report_of
from app.learning.results import Evidence
from app.learning.runner import InlineRunner
from app.learning.training import train
from app.limits import Limits
from app.tables.table import from_cells


@pytest.fixture(scope="session")
def report():
    """Trains on columns whose target is `y`, in this process, and gives the report."""

    def make(columns, algorithm, **options):
        table = from_cells(pa.table(columns))
        recipe = (TuneRecipe if "search" in options else Recipe)(target="y", algorithm=algorithm, **options)
        [trained] = train(lambda: table, recipe, InlineRunner(), Monitor(), Limits(), "")
        return report_of(trained.card, Bundle.from_bytes(trained.bundle), Evidence.from_bytes(trained.evidence))

    return make
