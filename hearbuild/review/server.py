"""The web server of the review page and its API, and who may reach them. Start at `make_app`."""

import secrets
import socket
import threading
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote, urlsplit

import uvicorn
from pydantic import BaseModel, Field, StrictBool, ValidationError, field_validator
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hearbuild.errors import HearbuildError, InputError
from hearbuild.review.journal import Reviewer
from hearbuild.review.queue import ReviewState
from hearbuild.review.service import Form, OutOfTurnError, Preference, ReviewService, UndoForm

_PAGE = Path(__file__).parent / "page"
_MAX_BODY_BYTES = 256 * 1024
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

Handler = Callable[[ReviewService, bytes], object]


def make_app(state: ReviewState, token: str) -> ASGIApp:
    """The page and its API, which answers one request at a time and only with the token."""
    lock = threading.Lock()

    def respond(handler: Handler, request: Request, body: bytes) -> Response:
        try:
            sent = unquote(request.headers.get("x-reviewer", "{}"))
            header = _ReviewerHeader.model_validate_json(sent)
            reviewer = header.reviewer(request.headers.get("user-agent", ""))
            with lock:
                service = ReviewService(state, reviewer, header.prefer)
                result = handler(service, body or b"{}")
        except ValidationError as error:
            detail = error.errors()[0]
            field = ".".join(map(str, detail["loc"])) or "request"
            return _error(400, f"{field}: {detail['msg']}.")
        except HearbuildError as error:
            return _error(409 if isinstance(error, OutOfTurnError) else 400, str(error))
        except OSError as error:
            return _error(500, f"The work folder cannot be used ({error.strerror or error}).")
        if isinstance(result, bytes):
            return Response(result, media_type="audio/wav")
        return JSONResponse(result)

    async def api(request: Request) -> Response:
        if (handler := _HANDLERS.get(request.path_params["name"])) is None:
            return _error(404, "There is no such request.")
        body = b""
        async for chunk in request.stream():
            if len(body := body + chunk) > _MAX_BODY_BYTES:
                return _error(413, "The request is too large.")
        return await run_in_threadpool(respond, handler, request, body)

    routes = [
        Route("/", lambda _: FileResponse(_PAGE / "index.html")),
        Route("/api/{name}", api, methods=["POST"]),
        Mount("/page", StaticFiles(directory=_PAGE)),
    ]
    return _Guard(Starlette(routes=routes), token)


def listen(host: str, port: int) -> socket.socket:
    """Opens the server's socket, so that a taken port is refused before a link is printed."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise InputError(
            f"Cannot listen on {host}, port {port}: {getattr(error, 'strerror', error)}. "
            "Name another --port or --host."
        ) from error


def serve(app: ASGIApp, listener: socket.socket) -> None:
    """Answers requests on that socket until the process is stopped."""
    config = uvicorn.Config(
        app, log_level="warning", lifespan="off", ws="none", server_header=False
    )
    uvicorn.Server(config).run([listener])


class _Guard:
    """Refuses requests from other sites or without the token, and adds security headers.

    The token travels in a header and never in a cookie, so no other site can borrow it.
    """

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        app = self._refusal(Request(scope)) or self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> Response | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        try:
            urlsplit(f"//{host}")
            origin = urlsplit(headers["origin"]).netloc if "origin" in headers else host
        except ValueError:
            return _error(400, "The Host or Origin header is malformed.")
        is_link = path == "/" and headers.get("sec-fetch-mode") == "navigate"
        is_foreign = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
        if origin != host or (is_foreign and not is_link):
            return _error(403, "Requests from other sites are refused.")
        if path != "/" and not path.startswith("/page/"):
            offered = headers.get("authorization", "").removeprefix("Bearer ")
            if not secrets.compare_digest(offered.encode(), self._token.encode()):
                return _error(
                    401, "Open the whole link that `hearbuild review` printed, with its token."
                )
        return None


class _ReviewerHeader(BaseModel):
    """The `X-Reviewer` header: JSON, percent-encoded."""

    name: Annotated[str, Field(min_length=1, max_length=60)]
    person: StrictBool = False
    automated: StrictBool = True
    prefer: Preference = "new"

    @field_validator("name", mode="before")
    @classmethod
    def _tidy(cls, name: object) -> object:
        if not isinstance(name, str):
            return name
        spaced = " ".join(unicodedata.normalize("NFC", name).split())
        return "".join(c for c in spaced if unicodedata.category(c) != "Cc")

    def reviewer(self, user_agent: str) -> Reviewer:
        is_browser = user_agent.startswith("Mozilla/") and "Headless" not in user_agent
        is_person = self.person and is_browser and not self.automated
        return Reviewer(name=self.name, kind="person" if is_person else "program")


class _StepRequest(BaseModel):
    clip: str | None = None
    question_id: str | None = None
    skipped: tuple[str, ...] = ()


class _AudioRequest(BaseModel):
    clip: str
    token: str
    number: Annotated[int, Field(ge=0)]


def _step(service: ReviewService, body: bytes) -> object:
    asked = _StepRequest.model_validate_json(body)
    if asked.clip and asked.question_id:
        return service.reopen(asked.clip, asked.question_id)
    return service.step(asked.clip, asked.skipped)


def _audio(service: ReviewService, body: bytes) -> object:
    asked = _AudioRequest.model_validate_json(body)
    return service.audio(asked.clip, asked.token, asked.number)


def _decide(service: ReviewService, body: bytes) -> object:
    service.decide(Form.model_validate_json(body))
    return {"saved": True}


def _undo(service: ReviewService, body: bytes) -> object:
    return service.undo(UndoForm.model_validate_json(body))


_HANDLERS: dict[str, Handler] = {
    "step": _step,
    "audio": _audio,
    "decide": _decide,
    "undo": _undo,
    "history": lambda service, _: service.history(),
    "team": lambda service, _: service.team(),
}


def _error(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)
