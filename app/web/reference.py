"""/docs: the OpenAPI document as a page that loads nothing from elsewhere."""

import re
from collections import defaultdict
from typing import Any

from fastapi import Response

from app.routers.routing import PUBLIC
from app.services.protocols.exchange import JSON
from app.web import snippets
from app.web.routing import console_router
from app.web.views import ViewDep

router = console_router("")


@router.get("/docs", dependencies=[PUBLIC])
def show_reference(view: ViewDep) -> Response:
    document = view.request.app.openapi()
    groups = defaultdict(list)
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            curl = _curl(method.upper(), path, operation, document["components"]["schemas"])
            groups[operation["tags"][0]].append(operation | {"method": method.upper(), "path": path, "curl": curl})
    return view.render("reference.html", document=document, groups=groups)


def _curl(method: str, path: str, operation: dict[str, Any], schemas: dict[str, Any]) -> str:
    path = re.sub(r"\{(\w+)\}", lambda name: name[1].upper(), path)
    verb = "" if method == "GET" else f"-X {method} "
    options = [snippets.KEY] if "security" in operation else []
    content = operation.get("requestBody", {}).get("content", {})
    if JSON in content:
        shape = schemas.get(content[JSON]["schema"].get("$ref", "").rpartition("/")[2], {})
        options += snippets.json_body(shape.get("examples", [{}])[0])
    elif content:
        options.append("-F file=@table.csv")
    return snippets.curl(f'{verb}"$FITSERVE_URL{path}"', *options)
