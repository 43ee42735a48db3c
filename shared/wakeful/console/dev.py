"""The dev page: the console for one folder, with no sign-in, for this machine's own browser only."""

from typing import Annotated, Any
from urllib.parse import urlsplit

from fastapi import APIRouter, Depends, FastAPI, Request
from pydantic import Field
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from wakeful.api.app import create_app
from wakeful.api.problems import problem
from wakeful.api.shapes import Body, View
from wakeful.console import markdown, menus, session
from wakeful.console.pages import add_pages
from wakeful.dev.workbench import Workbench
from wakeful.manifest.models import Models
from wakeful.manifest.reading.problems import Problem
from wakeful.manifest.tools.grants import Grant
from wakeful.runs.model_warnings import model_of
from wakeful.runs.models import missing_key

router = APIRouter(prefix="/dev")


def create_dev_page(bench: Workbench) -> FastAPI:
    platform = bench.agent.platform
    app = create_app(platform)
    app.state.bench, app.state.identify = bench, lambda _: bench.agent.embedded.user
    app.add_middleware(_OwnPageOnly, port=urlsplit(platform.own_url).port)
    for routes in (router, session.router, markdown.router, menus.router):
        app.include_router(routes, include_in_schema=False)
    add_pages(app, platform, "dev")
    return app


class _OwnPageOnly:
    """Any site can send requests to loopback, and by rebinding its own name can read the answers too."""

    def __init__(self, app: ASGIApp, port: int | None) -> None:
        self._app = app
        self._hosts = {name + ("" if port == 80 else f":{port}") for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = Headers(scope=scope)
        host = headers.get("host")
        own = host in self._hosts and headers.get("origin") in (None, f"http://{host}")
        refusal = "The dev page answers only itself, at the address that `wakeful dev` printed."
        await (self._app if own else problem(403, refusal))(scope, receive, send)


async def _bench(request: Request) -> Workbench:
    bench: Workbench = request.app.state.bench
    return bench


Bench = Annotated[Workbench, Depends(_bench)]


class Setup(View):
    revision: int
    install: str
    agent: str
    folder: str
    problems: list[Problem]
    warnings: list[str]
    models: Models
    runs_on: str
    missing_key: str | None
    tools: list[Grant]
    tool_titles: dict[str, str | None]


class NewModel(Body):
    model: str


class NewTool(Body):
    id: str
    when: str | None = None


class NewTrigger(Body):
    name: str
    definition: dict[str, Any] = Field(description="As terminus.json holds it.")


@router.get("/setup")
def get_setup(bench: Bench) -> Setup:
    revision, dev = bench.revision, bench.agent
    manifest, model = dev.agent.manifest, model_of(dev.agent, dev.model)
    return Setup(
        revision=revision,
        install=dev.install.id,
        agent=dev.install.agent,
        folder=str(dev.folder),
        problems=list(bench.problems),
        warnings=list(dev.agent.warnings),
        models=manifest.models,
        runs_on=model,
        missing_key=missing_key(dev.platform, model),
        tools=list(manifest.tools),
        tool_titles={grant.id: grant.title for grant in manifest.tools},
    )


@router.put("/model", status_code=204)
def set_model(body: NewModel, bench: Bench) -> None:
    bench.set_model(body.model)


@router.post("/tools", status_code=204)
def add_tool(body: NewTool, bench: Bench) -> None:
    bench.add_tool(body.id.strip(), body.when)


@router.delete("/tools", status_code=204)
def remove_tool(id: str, bench: Bench) -> None:
    bench.remove_tool(id)


@router.post("/triggers", status_code=204)
def add_trigger(body: NewTrigger, bench: Bench) -> None:
    bench.put_trigger(body.name, body.definition, new=True)


@router.put("/triggers/{name}", status_code=204)
def change_trigger(name: str, definition: dict[str, Any], bench: Bench) -> None:
    bench.put_trigger(name, definition, new=False)


@router.delete("/triggers/{name}", status_code=204)
def remove_trigger(name: str, bench: Bench) -> None:
    bench.remove_trigger(name)
