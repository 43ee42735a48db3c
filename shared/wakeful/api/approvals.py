"""Listing and answering the tool calls that wait for approval."""

from typing import Any

from fastapi import APIRouter
from pydantic import Field, StrictBool

from wakeful.api.access import Caller, ThePlatform
from wakeful.api.paging import Paging
from wakeful.api.shapes import Body, Instant, Items, View
from wakeful.engine.signals import decide
from wakeful.store.runs import Answer, Approval

router = APIRouter(prefix="/v1/approvals", tags=["approvals"])


class ApprovalView(View):
    id: str
    run_id: str
    tool: str
    arguments: dict[str, Any]
    install: str
    agent: str
    lapses_at: Instant


class Decision(Body):
    approved: StrictBool
    reason: str | None = Field(None, max_length=4000, description="With a refusal, the model is given this.")


class Decided(View):
    id: str
    run_id: str
    approved: bool


@router.get("")
def list_approvals(platform: ThePlatform, user: Caller, paging: Paging) -> Items[ApprovalView]:
    now = platform.clock.now()
    return paging.read(
        Approval.of(user.id), lambda a: ApprovalView.model_validate(a) if a.lapses_at > now else None
    )


@router.post("/{approval_id}")
def answer_approval(approval_id: str, body: Decision, platform: ThePlatform, user: Caller) -> Decided:
    run = decide(platform.store, user.id, approval_id, Answer(approved=body.approved, reason=body.reason))
    return Decided(id=approval_id, run_id=run.id, approved=body.approved)
