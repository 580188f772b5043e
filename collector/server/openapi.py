"""The OpenAPI description, made from the handlers' annotations."""

import inspect
from collections.abc import Sequence
from importlib.metadata import version
from types import NoneType
from typing import Any

import msgspec
from starlette.responses import Response

from collector.server.endpoints import Endpoint
from collector.server.replies import Problem, problem

_ERRORS = {
    "4XX": "The request is refused: 400 wrong, 401 no valid token, 403 not for this token, "
    "404 no such thing, 409 no map or survey yet, 412 another survey, 413 too large",
    "503": "Nothing was stored; try again later",
}


def describe(endpoints: Sequence[Endpoint]) -> dict[str, Any]:
    schemas: dict[str, Any] = {}

    def schema(kind: Any) -> dict[str, Any]:
        (found,), used = msgspec.json.schema_components(
            [kind],
            schema_hook=lambda _: {"description": "Any value"},
            ref_template="#/components/schemas/{name}",
        )
        schemas.update(used)
        return found

    def content(kind: Any) -> dict[str, Any]:
        if kind is Response:
            return {"*/*": {}}
        if kind is bytes:
            return {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        return {"application/json": {"schema": schema(kind)}}

    def parameter(name: str, place: str, kind: Any, required: bool) -> dict[str, Any]:
        found = schema(kind)  # A query has no null: the parameter is left out instead.
        found = next(option for option in found.get("anyOf", [found]) if option != {"type": "null"})
        return {"name": name, "in": place, "required": required, "schema": found}

    paths: dict[str, Any] = {}
    for endpoint in endpoints:
        types = dict(endpoint.types)
        result, body, query = (types.pop(key, None) for key in ("return", "body", "query"))
        summary, _, details = (inspect.getdoc(endpoint.handler) or "").partition("\n\n")
        parameters = [parameter(name, "path", kind, True) for name, kind in types.items()]
        for field in msgspec.structs.fields(query) if query else ():
            parameters.append(parameter(field.encode_name, "query", field.type, field.required))
        error = content(Problem if endpoint.refuse is problem else dict[str, Any])
        responses = {code: {"description": why, "content": error} for code, why in _ERRORS.items()}
        if result is NoneType:
            responses["204"] = {"description": "Done"}
        else:
            responses[str(endpoint.status)] = {"description": "Done", "content": content(result)}
        operation: dict[str, Any] = {
            "operationId": endpoint.handler.__name__,
            "summary": summary,
            "description": f"{details} Tokens: {', '.join(endpoint.allow) or 'no header'}.".strip(),
            "parameters": parameters,
            "responses": responses,
            "security": [{"token": []}] if endpoint.allow else [],
        }
        if body:
            operation["requestBody"] = {"required": body is not bytes, "content": content(body)}
        paths.setdefault(endpoint.path, {})[endpoint.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": "wifiloc collector", "version": version("wifiloc")},
        "paths": paths,
        "components": {
            "schemas": schemas,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
