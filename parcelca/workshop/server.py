"""The workshop's page and its requests, served to this computer alone."""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from typing import Any

import uvicorn
from pydantic import TypeAdapter, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from parcelca.config.studyfile import fault_in_words
from parcelca.errors import InputError
from parcelca.report.maps.packing import map_script, map_style, shared_colours
from parcelca.workshop.prints import print_ideas
from parcelca.workshop.session import Action, Session
from parcelca.workshop.views import Asked, describe_town, describe_view

HOST = "127.0.0.1"
MOST_BYTES = 200_000
WAIT_SECONDS = 1
"""How long a page's request for news is held, if there are none."""
TEMPLATES = files("parcelca.workshop") / "templates"
HEADERS = [
    ("Cache-Control", "no-store"),
    ("Referrer-Policy", "same-origin"),
    ("X-Content-Type-Options", "nosniff"),
]
POLICY = (
    "default-src 'none'; script-src 'nonce-{}'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)


def listen_on(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        raise InputError(f"port {port} is not free ({error.strerror}). Leave out --port.") from None


def serve(session: Session, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C. `announce` is given the page's address."""
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    config = uvicorn.Config(
        _guarded(_application(session), port, token),
        headers=HEADERS,
        lifespan="off",
        log_level="warning",
        proxy_headers=False,
        ws="none",
    )
    with suppress(KeyboardInterrupt):
        announce(f"http://{HOST}:{port}/?token={token}")
        uvicorn.Server(config).run([listener])


def _guarded(application: ASGIApp, port: int, token: str) -> ASGIApp:
    """Other pages in the browser, and other users of the computer, can reach the port too."""
    hosts = [f"{HOST}:{port}", f"localhost:{port}"]

    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        host, given = request.headers.get("host"), request.query_params.get("token", "")
        is_own = host in hosts and request.headers.get("origin") in (None, f"http://{host}")
        refusal = PlainTextResponse("Open the address that `parcelca workshop` printed.", 403)
        is_allowed = is_own and secrets.compare_digest(given.encode(), token.encode())
        await (application if is_allowed else refusal)(scope, receive, send)

    return guard


def _application(session: Session) -> Starlette:
    town, actions = JSONResponse(describe_town(session)), TypeAdapter[Action](Action)

    def view(request: Request) -> Response:
        asked = Asked.model_validate(dict(request.query_params))
        if asked.after is None:
            session.show(asked.numbers)
        with (runner := session.runner).changed:
            if not runner.changed.wait_for(lambda: runner.version != asked.after, WAIT_SECONDS):
                return Response(status_code=204)
        return JSONResponse(describe_view(session, asked))

    async def act(request: Request) -> Response:
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > MOST_BYTES:
                raise HTTPException(413, f"A request may have {MOST_BYTES:,} bytes.")
        idea = await run_in_threadpool(session.act, actions.validate_json(body))
        return JSONResponse({"idea": idea})

    def prints(request: Request) -> Response:
        pages = print_ideas(session, request.query_params.get("paper", "a4"))
        name = {"Content-Disposition": 'attachment; filename="ideas.pdf"'}
        return Response(pages, headers=name, media_type="application/pdf")

    routes = [
        Route("/", _page),
        Route("/town", lambda _: town),
        Route("/view", view),
        Route("/actions", act, methods=["POST"]),
        Route("/ideas.pdf", prints),
    ]
    refused = (InputError, ValidationError, OSError)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(refused, _refuse))


def _page(_: Request) -> Response:
    def read(*names: str) -> str:
        return "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names)

    nonce = secrets.token_urlsafe()
    script = "\n".join([map_script(), read("drawing.js", "panels.js", "workshop.js")])
    page = read("workshop.html").format(
        style=shared_colours() + map_style() + read("workshop.css"), nonce=nonce, script=script
    )
    return HTMLResponse(page, headers={"Content-Security-Policy": POLICY.format(nonce)})


def _refuse(_: Request, error: Any) -> Response:
    text = fault_in_words(error.errors()[0]) if isinstance(error, ValidationError) else str(error)
    return PlainTextResponse(text, 400)
