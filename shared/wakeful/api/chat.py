"""Talking to an installed agent, and reading conversations back."""

from typing import Annotated

from fastapi import APIRouter, Header, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field

from wakeful.api.access import OwnInstall, ThePlatform
from wakeful.api.paging import Paging
from wakeful.api.runs import RunView, settled
from wakeful.api.shapes import Body, Instant, Items, View
from wakeful.errors import Invalid, NotFound
from wakeful.runs.chat import MAX_ATTACHMENTS, say
from wakeful.store.conversations import Chat, Conversation, Turn
from wakeful.store.installs import Install
from wakeful.store.runs import Ending, Run, Usage
from wakeful.store.store import Store
from wakeful.store.uploads import read_upload

router = APIRouter(prefix="/v1/installs/{install_id}", tags=["chat"])
MAX_WAIT = 25


class Attachment(Body):
    name: str
    upload: str = Field(description="An id from POST /v1/uploads.")


class ChatRequest(Body):
    message: str
    conversation_id: str | None = None
    model: str | None = None
    wait: float = Field(MAX_WAIT, ge=0, description=f"Seconds to wait for the reply, {MAX_WAIT} at most.")
    attachments: list[Attachment] = Field([], max_length=MAX_ATTACHMENTS)


class ConversationView(View):
    id: str
    title: str
    trigger: str | None
    created_at: Instant


class TurnView(View):
    run_id: str
    at: Instant
    text: str
    attachments: list[str]
    status: Ending | None = Field(description="Null until the run has finished.")
    reply: str | None
    error: str | None
    usage: Usage


@router.post("/chat", responses={202: {"model": RunView, "description": "The run is still under way."}})
async def chat(
    body: ChatRequest,
    platform: ThePlatform,
    install: OwnInstall,
    response: Response,
    idempotency_key: Annotated[str | None, Header()] = None,
) -> RunView:
    run = await run_in_threadpool(_send_message, platform.store, install, body, idempotency_key)
    run = await settled(platform.store, run, min(body.wait, MAX_WAIT))
    response.status_code = 200 if run.finished else 202
    return RunView.model_validate(run)


@router.get("/conversations")
def list_conversations(install: OwnInstall, paging: Paging) -> Items[ConversationView]:
    """The conversations that a person has written in, newest first. Find a wake's through its run."""
    return paging.read(Chat.of(install.id), ConversationView.model_validate, reverse=True)


@router.get("/conversations/{conversation_id}")
def list_turns(
    conversation_id: str, platform: ThePlatform, install: OwnInstall, paging: Paging
) -> Items[TurnView]:
    """The conversation's turns, newest first. They are kept after their runs have expired."""
    if platform.store.get(Conversation.at(install.id, conversation_id)) is None:
        raise NotFound(f"This agent has no conversation {conversation_id!r}.")
    return paging.read(Turn.of(conversation_id), TurnView.model_validate, reverse=True)


def _send_message(store: Store, install: Install, body: ChatRequest, idempotency_key: str | None) -> Run:
    files = {file.name: read_upload(store, install.user, file.upload) for file in body.attachments}
    if len(files) < len(body.attachments):
        raise Invalid("Two attachments have the same name. Rename one.")
    return say(
        store,
        install,
        body.message,
        conversation_id=body.conversation_id,
        model=body.model,
        attachments=files,
        idempotency_key=idempotency_key,
    )
