"""The Open Inference Protocol's bodies. It allows fields that a server does not know."""

from typing import Any, Literal

from pydantic import BaseModel, Field, NonNegativeInt, SkipValidation

from app.schemas.common import Out
from app.schemas.predictions import ScoringOptions

Datatype = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]


class TensorParameters(BaseModel):
    binary_data_size: NonNegativeInt | None = None
    content_type: str | None = None


class InputTensor(BaseModel):
    name: str
    shape: list[NonNegativeInt] = Field(min_length=1, max_length=2)
    datatype: Datatype
    parameters: TensorParameters | None = None
    data: SkipValidation[list[Any] | None] = None


class OutputParameters(BaseModel):
    binary_data: bool | None = None


class WantedOutput(BaseModel):
    name: str
    parameters: OutputParameters | None = None


class InferParameters(ScoringOptions, extra="ignore"):
    binary_data_output: bool = False


class InferRequest(BaseModel):
    id: str | None = None
    parameters: InferParameters | None = None
    inputs: list[InputTensor]
    outputs: list[WantedOutput] | None = None


class TensorMetadata(Out):
    name: str
    datatype: Datatype
    shape: list[int]


class OutputTensor(TensorMetadata):
    parameters: TensorParameters
    data: list[float | str | bool] | None = None


class InferReply(Out):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, str]
    outputs: list[OutputTensor]


class ModelMetadata(Out):
    name: str
    versions: list[str]
    platform: str = "fitserve"
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(Out):
    name: str = "fitserve"
    version: str
    extensions: tuple[str, ...] = ("binary_tensor_data",)


class ServerHealth(Out):
    live: bool = True
    ready: bool


class ModelHealth(Out):
    name: str
    ready: bool = True
