"""The routes of the web page. They only read: the page's forms go to the API."""

import asyncio
import re
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from rebut_gateway.access import token_in
from rebut_gateway.api import Position
from rebut_gateway.page.rendering import render
from rebut_gateway.runs import Runs
from rebut_gateway.settings import Gateway
from rebut_gateway.sign_ins import SignIns, cookie_name
from rebut_schemas.base import Name
from rebut_schemas.queries import ListPriors, ListRuns, PriorPage
from rebut_shared.activity import read_logs

OWN_PAGE = re.compile(r"/priors|/runs/[a-z0-9-]+")


def routes(runs: Runs, sign_ins: SignIns, gateway: Gateway) -> APIRouter:
    router = APIRouter(include_in_schema=False, default_response_class=HTMLResponse)

    @router.get("/")
    async def list_runs(offset: Position = 0) -> str:
        """Waiting runs are asked for by themselves, so that an old one is not buried on a later page."""
        waiting, latest = await asyncio.gather(
            runs.page(ListRuns(status="waiting", limit=200)), runs.page(ListRuns(offset=offset))
        )
        shown = {run.run for run in waiting.runs}
        others = [run for run in latest.runs if run.run not in shown]
        return render("runs", waiting=waiting.runs, others=others, offset=offset, older=latest.next_offset)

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
