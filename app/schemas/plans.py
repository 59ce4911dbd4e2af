"""How a model's traffic is split and watched. Its row stores these."""

from typing import Annotated

from pydantic import Field, StringConstraints

from app.schemas.common import In

HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]+$", max_length=100)]


class CanaryShare(In):
    share: float = Field(ge=0, le=1, description="Of the requests that ask for production.")
    sticky_header: HeaderName = Field(
        "Fitserve-Routing-Key", description="Requests with the same value in this header get the same version."
    )


class Canary(CanaryShare):
    version: int


class TrafficSplit(In):
    canary: Canary | None = None
    shadow: int | None = None

    @property
    def versions(self) -> dict[str, int]:
        """By role."""
        roles = {"canary": self.canary and self.canary.version, "shadow": self.shadow}
        return {role: number for role, number in roles.items() if number}


class MonitoringSettings(In):
    """In a request, what is left out stays as it is."""

    drift: bool = Field(True, description="Count inputs and predictions into histograms.")
    log: bool = Field(False, description="Keep each predicted row, for `/feedback`.")
    retention_days: float = Field(30, gt=0, le=3660, description="How long a logged row is kept.")
    id_column: str | None = Field(None, description="Names logged rows, where a request has no `id_column` of its own.")
    keep: tuple[str, ...] = Field((), max_length=1000, description="Columns to log beside those that the model takes.")
