"""Steers most generated requests to a real run and an allowed repository, or they would all end at 403 and 404."""

from itertools import cycle

import schemathesis

STEERED = cycle([True, True, True, False])


@schemathesis.hook
def before_call(context, case, kwargs):
    path, steered = case.operation.path, next(STEERED)
    if steered and "{run}" in path:
        case.path_parameters["run"] = "to-cancel" if path.endswith("/cancel") else "known"
    if path.endswith("/events"):
        case.query = {**(case.query or {}), "follow": "false"}
    if steered and path == "/api/runs" and isinstance(case.body, dict):
        case.body |= {"repo": "https://github.com/acme/shop", "issueUrl": None, "text": case.body.get("text") or "Fix."}
