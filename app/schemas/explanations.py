from pydantic import ConfigDict

from app.learning.explaining.question import Question
from app.learning.explaining.shapes import Effects, Explanation, Importance
from app.schemas.predictions import FileOptions, Predictions, PredictRequest, TargetChoice
from app.schemas.reports import ReportHead


class ExplainRequest(Question, PredictRequest):
    """What `/predict` takes, and the methods with their options."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "model": "churn",
                    "rows": [{"tenure": 5, "plan": "basic"}],
                    "methods": ["contributions", "counterfactual"],
                    "counterfactual": {"keep": ["tenure"]},
                }
            ]
        }
    )

    target: TargetChoice = None


class ExplainFileOptions(Question, FileOptions):
    """The query that goes with a file: `methods` with commas between, and a method's options as JSON."""

    target: TargetChoice = None


class Explanations(Predictions):
    explanations: list[Explanation]


class ImportanceOut(Importance, ReportHead):
    pass


class EffectsOut(Effects, ReportHead):
    pass
