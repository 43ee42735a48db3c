"""The toolbox: any operation of any service, called from code with no model and no skills."""

import json
import re
from dataclasses import dataclass
from typing import Any

from pydantic_core import PydanticSerializationError, to_jsonable_python

from wakeful.errors import Invalid, Unavailable
from wakeful.registry.installing.programs import Operation
from wakeful.sdk.backend import Backend
from wakeful.sdk.current import backends
from wakeful.sdk.events import RunFinished
from wakeful.sdk.following import OutcomeUnknown, follow, succeeded
from wakeful.sdk.running_job import current_job

_HEADER_LINES = re.compile(r"(\n(Link|Location): .*)+\Z")  # What a model is told beside an API's body.
_ATTACHMENT = ("gmail", "get_attachment")  # A model gets a path, and a program the bytes.


@dataclass(frozen=True)
class ToolboxOperation:
    service: str
    operation: str

    def __call__(self, /, **arguments: Any) -> Any:
        """The whole result, parsed if it is JSON. Raises RunFailed, or OutcomeUnknown."""
        job = current_job()
        try:
            plain = to_jsonable_python(arguments)
        except PydanticSerializationError as error:
            raise Invalid(
                f"The arguments of {self.service}.{self.operation} must fit JSON. {error}"
            ) from None
        name = job.name if job else "toolbox"
        call = Operation(name=name, service=self.service, operation=self.operation, arguments=plain)
        result = _result_of(call)
        if (self.service, self.operation) == _ATTACHMENT:
            return result
        text = result.decode()
        try:
            return text if self.service == "web" else json.loads(_HEADER_LINES.sub("", text))
        except ValueError:
            return text


def _result_of(call: Operation) -> bytes:
    run_id = None

    def start(backend: Backend) -> str:
        nonlocal run_id
        return (run_id := backend.call(call))

    try:
        *_, end = follow(start)
        assert isinstance(end, RunFinished)
        return backends.current().result(succeeded(end).run_id)
    except Unavailable as error:
        if run_id is None:
            raise
        # Unavailable invites another try, which would make the call twice.
        lost = f"Contact was lost after the call had started, so it may have taken effect. {error}"
        raise OutcomeUnknown(lost, run_id, "failed") from None


class ToolboxService:
    def __init__(self, service: str) -> None:
        self._service = service

    def __getitem__(self, operation: str) -> ToolboxOperation:
        return ToolboxOperation(self._service, operation)

    def __getattr__(self, operation: str) -> ToolboxOperation:
        return self[_public(operation)]


class Toolbox:
    """`toolbox.slack.post_message(…)`, or by any names: `toolbox["@acme/crm"]["create-lead"](…)`."""

    def __getitem__(self, service: str) -> ToolboxService:
        return ToolboxService(service)

    def __getattr__(self, service: str) -> ToolboxService:
        return self[_public(service)]


def _public(name: str) -> str:
    if name.startswith("_"):  # Debuggers, notebooks and `copy` probe for such names.
        raise AttributeError(name)
    return name


toolbox = Toolbox()
