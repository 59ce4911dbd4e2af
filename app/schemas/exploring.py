from pydantic import ConfigDict, Field

from app.learning.exploring.plan import Plan
from app.learning.exploring.shapes import ExplorationCharts, Findings, Part, optional
from app.notices import Notice
from app.schemas.common import In
from app.schemas.datasets import Short


class ExploreRequest(Plan):
    model_config = ConfigDict(json_schema_extra={"examples": [{"dataset": "ds_…", "method": "kmeans"}]})

    dataset: str = Field(description="A dataset's id.")


class Exploration(Findings):
    """What an `explore` job found. Fields that do not apply to the method are left out.

    As a job's `result`, it lists the first 50 outliers, itemsets and rules. The job's output has them all.
    """

    dataset: str
    plots: dict[str, str] = Field(description="The path of each plot, by its name.")
    save: str | None = optional("The path to POST to, for a new dataset with each row's findings added.")


class RowFindings(Part):
    """A value for every row of the dataset, in its order."""

    cluster: list[int] | None = optional("For clusters.")
    cluster_distance: list[float] | None = optional("From the mean of the row's cluster.")
    map_x: list[float] | None = optional("For maps.")
    map_y: list[float] | None = optional("For maps.")
    outlier: list[bool] | None = optional("For `outliers`.")
    outlier_score: list[float] | None = optional("Higher is odder.")


class ExplorationOut(Exploration):
    """An `explore` job's output: all of its findings."""

    notices: list[Notice]
    charts: ExplorationCharts
    per_row: RowFindings


class SaveExplorationRequest(In):
    name: Short | None = Field(None, description="Default: the source's name, and the method's.")
