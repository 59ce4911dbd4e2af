from datetime import datetime
from enum import StrEnum
from typing import Self

from pydantic import AwareDatetime, ConfigDict, Field, model_validator

from app.schemas.common import In, ModelName, Out


class Scope(StrEnum):
    """Each of `predict`, `read`, `write` and `admin` includes the one before. `metrics` reads `/metrics` alone."""

    PREDICT = "predict"
    READ = "read"
    WRITE = "write"
    ADMIN = "admin"
    METRICS = "metrics"


class KeyRequest(In):
    model_config = ConfigDict(json_schema_extra={"examples": [{"name": "shop", "scope": "predict"}]})

    name: str = Field(min_length=1, max_length=200, pattern=r"^[^\x00]*$", description="Who or what uses the key.")
    scope: Scope
    models: list[ModelName] | None = Field(None, min_length=1, description="The only models that it may call.")
    expires_at: AwareDatetime | None = None

    @model_validator(mode="after")
    def _models_limit_predictions(self) -> Self:
        if self.models and self.scope is not Scope.PREDICT:
            raise ValueError("only a key with the scope `predict` can be limited to `models`")
        return self


class KeyOut(Out):
    id: str
    name: str
    scope: Scope
    models: list[str] | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None


class NewKey(KeyOut):
    key: str = Field(description="The secret. It is shown this once, and stored only as a hash.")
