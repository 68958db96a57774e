"""Every refusal has one shape: a `Problem` for programs, a page for people."""

import re
from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from starlette.exceptions import HTTPException

from rebut_gateway.page.rendering import render


def problem(path: str, status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    if path.startswith(("/api/", "/webhooks/")):
        return JSONResponse({"detail": detail}, status, headers)
    if status == 422:  # a mistyped address, of which the schema's words would tell a person nothing
        status, detail = 404, "Check the address."
    return HTMLResponse(render("problem", status=status, detail=detail), status, headers)


async def explain_failure(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, HTTPException):
        return problem(path, error.status_code, error.detail, error.headers)
    if isinstance(error, RequestValidationError):
        return problem(path, 422, " ".join(map(_sentence, error.errors()[:10])))
    return problem(path, 503, str(error))


def _sentence(fault: dict[str, Any]) -> str:
    place, *field = fault["loc"]
    subject = f"The field {'.'.join(map(str, field))}" if field and fault["type"] != "json_invalid" else f"The {place}"
    if fault["type"] == "missing":
        return f"{subject} is missing."
    if fault["type"] == "string_too_short" and not fault["input"]:
        return f"{subject} is empty."
    wish = re.fullmatch(r"\w+ (should .*)", fault["msg"])
    return f"{subject} {wish[1]}." if wish else f"{subject} is not valid: {fault['msg'].removeprefix('Value error, ')}."
