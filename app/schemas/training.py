from pydantic import BaseModel, ConfigDict, Field

from app.learning.recipe import Recipe, TuneRecipe
from app.schemas.common import Datasets, ModelName, listed


class Placement(BaseModel):
    """Where a job's rows come from and where its version goes."""

    dataset: Datasets
    model: ModelName
    promote: bool = Field(False, description="Move `production` to the new version. Needs the scope `admin`.")
    force: bool = Field(False, description="Promote even if today's callers would break.")

    @property
    def datasets(self) -> list[str]:
        return listed(self.dataset)


class TrainRequest(Recipe, Placement):
    model_config = ConfigDict(
        json_schema_extra={"examples": [{"dataset": "ds_…", "target": "Churn", "model": "churn"}]}
    )


class TuneRequest(TuneRecipe, Placement):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "dataset": "ds_…",
                    "target": "Churn",
                    "model": "churn",
                    "algorithm": "logistic_regression",
                    "search": {"strategy": "grid", "space": {"C": [0.1, 1, 10]}},
                }
            ]
        }
    )
