"""What a version takes and gives, for callers that may predict and see nothing else."""

from typing import Any

from pydantic.json_schema import models_json_schema

from app.inference.tasks import AnyTask, Classification, MultiOutput, Tagging, Task
from app.learning.results import SignatureColumn
from app.schemas.common import SCHEMA_PATH, Problem
from app.schemas.predictions import Predictions, PredictRequest, SignatureOut, TargetSignature
from app.services.loaded import Served
from app.tables.columns import Column, ColumnType

JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
CELLS = {
    ColumnType.NUMBER: ("number", "A number."),
    ColumnType.BOOLEAN: ("boolean", "True or false."),
    ColumnType.CATEGORY: ("string", "A category; one that training never saw is scored as unknown."),
    ColumnType.DATETIME: ("string", "A date or time in ISO 8601; UTC unless it says otherwise."),
    ColumnType.TEXT: ("string", "Free text."),
    ColumnType.IMAGE: ("string", "An image file's bytes, in base64 or as a data URI."),
}
SEQUENCE_ID = {"type": ["number", "string"], "description": "Rows with the same value are tagged as one sequence."}


def describe(served: Served) -> SignatureOut:
    task = served.bundle.task
    return SignatureOut(
        **dict(_target(task)),
        model=served.ref.model,
        version=served.ref.number,
        signature=[SignatureColumn(column.name, column.type) for column in served.bundle.signature.columns],
        sequence=task.sequence if isinstance(task, Tagging) else None,
        targets={own.target.name: _target(own) for own in task.tasks} if isinstance(task, MultiOutput) else None,
    )


def _target(task: AnyTask) -> TargetSignature:
    if not isinstance(task, Classification):
        return TargetSignature(task=task.name)
    positive, threshold = (None, None) if task.positive is None else (task.classes[task.positive], task.threshold)
    return TargetSignature(task=task.name, classes=list(task.classes), positive_label=positive, threshold=threshold)


def openapi(served: Served, version: str | None) -> dict[str, Any]:
    """The service's own schemas, narrowed. A document asked for by version or alias keeps its clients on it."""
    shapes = models_json_schema(
        [(PredictRequest, "validation"), (Predictions, "serialization"), (Problem, "serialization")],
        ref_template=SCHEMA_PATH,
    )
    schemas, bundle, name = shapes[1]["$defs"], served.bundle, served.ref.model
    cells = {column.name: _cell(column) for column in bundle.signature.columns}
    if isinstance(bundle.task, Tagging):
        cells[bundle.task.sequence] = SEQUENCE_ID
    schemas["Row"] = {"title": "Row", "type": "object", "properties": cells, "required": list(cells)}
    _narrow_request(schemas["PredictRequest"], {"model": name} | ({"version": version} if version else {}))
    _narrow_reply(schemas["Predictions"], schemas.pop("Certainty"), bundle.task)
    operation = {
        "operationId": "predict",
        "summary": f"Predict with {name}",
        "requestBody": {"required": True, "content": _content("application/json", "PredictRequest")},
        "responses": {
            "200": {"description": "One prediction a row.", "content": _content("application/json", "Predictions")},
            "422": {"description": "A row is wrong.", "content": _content("application/problem+json", "Problem")},
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": name, "version": str(served.ref.number)},
        "paths": {"/predict": {"post": operation}},
        "security": [{"key": []}],
        "components": {"schemas": schemas, "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}},
    }


def _cell(column: Column) -> dict[str, Any]:
    json_type, description = CELLS[column.type]
    types = ["number", json_type] if column.numeric_keys else [json_type]
    return {"type": [*types, "null"], "description": description}


def _narrow_request(schema: dict[str, Any], fixed: dict[str, str]) -> None:
    del schema["properties"]["columns"], schema["examples"]
    schema["description"] = "Null is a missing value."
    schema["properties"]["rows"] = {"type": "array", "items": _reference("Row")}
    schema["properties"] |= {
        name: {"type": "string", "default": value, "examples": [value]} for name, value in fixed.items()
    }
    schema["required"] = [*fixed, "rows"]


def _narrow_reply(schema: dict[str, Any], certainty: dict[str, Any], task: AnyTask) -> None:
    general = {*certainty["properties"], "targets"}
    if isinstance(task, MultiOutput):
        prediction = _object({own.target.name: _label(own) for own in task.tasks})
        more = _object({"targets": _object({own.target.name: _certainty(own) for own in task.tasks})})
    else:
        prediction, more = _label(task), _certainty(task)
    kept = {name: field for name, field in schema["properties"].items() if name not in general}
    schema["properties"] = kept | {"predictions": _list(prediction)} | more["properties"]
    schema["required"] += more["required"]


def _label(task: Task) -> dict[str, Any]:
    if not isinstance(task, Classification):
        return {"type": "number"}
    return {"type": sorted({JSON_TYPES[type(label)] for label in task.classes}), "examples": list(task.classes)}


def _certainty(task: Task) -> dict[str, Any]:
    numbers, labels = _list(_list({"type": "number"})), _list(_label(task))
    if not isinstance(task, Classification):
        return _object({}, intervals=numbers)
    return _object({"classes": labels, "probabilities": numbers}, sets=_list(labels))


def _object(required: dict[str, Any], **optional: Any) -> dict[str, Any]:
    return {"type": "object", "properties": required | optional, "required": list(required)}


def _list(items: dict[str, Any]) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _reference(name: str) -> dict[str, str]:
    return {"$ref": SCHEMA_PATH.format(model=name)}


def _content(media_type: str, name: str) -> dict[str, Any]:
    return {media_type: {"schema": _reference(name)}}
