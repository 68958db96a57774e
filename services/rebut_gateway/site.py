"""The routes of the web page. They only read: the page's forms go to the API."""

import asyncio
import re
from typing import Annotated
from urllib.parse import parse_qsl
from uuid import uuid4

from fastapi import APIRouter, Header, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from rebut_gateway.access import token_in
from rebut_gateway.api import Position
from rebut_gateway.filters import Wanted
from rebut_gateway.page.rendering import render
from rebut_gateway.runs import Runs
from rebut_gateway.settings import Gateway
from rebut_gateway.sign_ins import SignIns, cookie_name
from rebut_gateway.starting import as_written, suggestions
from rebut_schemas.base import Name
from rebut_schemas.queries import ListPriors, PriorPage, RunFilter
from rebut_shared.activity import read_logs

OWN_PAGE = re.compile(r"/priors|/spend|/new|/runs/[a-z0-9-]+")
EVERY_RUN = RunFilter()
ROWS = 25


def routes(runs: Runs, sign_ins: SignIns, gateway: Gateway) -> APIRouter:
    router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

    @router.get("/")
    async def list_runs(wanted: Wanted, offset: Position = 0, rebut_redraw: Annotated[bool, Header()] = False) -> str:
        """Waiting runs are asked for by themselves, so that an old one is not buried on a later page."""
        is_narrowed = wanted != EVERY_RUN
        choices = None if rebut_redraw else await runs.spend(EVERY_RUN)  # a redraw leaves the filter's form alone
        found = await runs.page(wanted, offset, ROWS)
        total = await runs.spend(wanted) if is_narrowed else None
        waiting = [] if is_narrowed or offset else (await runs.page(RunFilter(status="waiting"), 0, 200)).runs
        return render("runs", wanted=wanted, choices=choices, total=total, waiting=waiting, found=found, offset=offset)

    @router.get("/spend")
    async def show_spend(wanted: Wanted) -> str:
        choices = await runs.spend(EVERY_RUN)
        report = choices if wanted == EVERY_RUN else await runs.spend(wanted)
        return render("spend", wanted=wanted, choices=choices, report=report)

    @router.get("/new")
    async def new_run() -> str:
        """The form names its run, so that sending it twice starts only one."""
        used = [total.name for total in (await runs.spend(EVERY_RUN)).by_repo]
        repos = await asyncio.to_thread(suggestions, gateway.repositories, used)
        return render("new", name=uuid4().hex[:12], allowed=list(map(as_written, gateway.repositories)), repos=repos)

    @router.get("/runs/{name}")
    async def show_run(name: Name) -> str:
        run = await runs.get(name)
        try:
            diff = (await runs.read(run.diff)).decode(errors="replace") if run.diff else ""
        except HTTPException:  # the record of a run outlives its blobs
            diff = ""
        logs = await read_logs(run, runs.bus.blobs.get)
        return await asyncio.to_thread(render, "run", run=run, diff=diff, logs=logs)

    @router.get("/priors")
    async def list_priors() -> str:
        return render("priors", priors=(await runs.bus.ask("priors", ListPriors(), PriorPage)).priors)

    @router.api_route("/sign-in", methods=["GET", "POST"], max_body_size=4096)
    async def sign_in(request: Request) -> Response:
        fields = dict(parse_qsl((await request.body()).decode(errors="replace"))) or request.query_params
        token, destination = token_in(fields.get("token", "")), fields.get("destination", "")
        if not sign_ins.is_token(token):
            problem = "That token is not valid. Each start of `rebut up` prints a new link." if token else ""
            return HTMLResponse(render("sign-in", destination=destination, problem=problem), 401)
        response = RedirectResponse(destination if OWN_PAGE.fullmatch(destination) else "/", 303)
        secure = bool(gateway.url and gateway.url.scheme == "https" and gateway.url.host == request.url.hostname)
        cookie = await sign_ins.begin(request, token)
        response.set_cookie(cookie_name(request), cookie, httponly=True, samesite="lax", secure=secure)
        return response

    @router.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        await sign_ins.end(request)
        response = RedirectResponse("/sign-in", 303)
        response.delete_cookie(cookie_name(request))
        return response

    return router
