"""Steers some generated requests to a real run and an allowed repository, or they would all end at 403 and 404."""

import schemathesis


@schemathesis.hook
def before_call(context, case, kwargs):
    path = case.operation.path
    if "run" in (case.path_parameters or {}) and len(str(case.path_parameters["run"])) % 4:
        case.path_parameters["run"] = "to-cancel" if path.endswith("/cancel") else "known"
    if path.endswith("/events"):
        case.query = {**(case.query or {}), "follow": "false"}
    if path == "/api/runs" and isinstance(case.body, dict) and len(case.body) % 4:
        case.body |= {"repo": "https://github.com/acme/shop", "issueUrl": None}
