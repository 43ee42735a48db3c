"""The `routines` block of config.toml. No variable overrides it, so the daemon and every shell agree."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from pydantic import Field

from wakeful.errors import Invalid
from wakeful.manifest.known import Known
from wakeful.manifest.models import DEFAULT_MODEL, check_model_id
from wakeful.manifest.reading.problems import shown, suggestion
from wakeful.manifest.reading.written import Fault, Written, exactly_one
from wakeful.manifest.routine import SERVER_NAME, Allowance, Routine, whole_model
from wakeful.ports.settings import Settings
from wakeful.routines.paths import config_file

Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_KEYS_OF = {"command": ("args", "env", "pass_env"), "url": ("token_env", "header")}


class McpServer(Written):
    command: str | None = Field(None, min_length=1)
    args: tuple[str, ...] = ()
    env: dict[Variable, str] = Field(default_factory=dict, repr=False)
    pass_env: tuple[Variable, ...] = ()  # Variables that it gets from the shell, or from daemon.env.
    url: str | None = Field(None, pattern=r"^https?://\S+$")
    token_env: Variable | None = None
    header: str | None = Field(None, pattern=r"^[A-Za-z0-9_.-]{1,100}$")  # In place of a bearer token.

    @classmethod
    def _cross_field_errors(cls, given: Mapping[str, Any]) -> Iterator[Fault]:
        yield from exactly_one(given, *_KEYS_OF)
        for kind, keys in _KEYS_OF.items():
            for key in (key for key in keys if key in given and kind not in given):
                yield (key,), f"This goes only with {kind}. Remove it."

    @property
    def variables(self) -> tuple[str, ...]:
        return (self.token_env,) if self.token_env else self.pass_env

    def secrets(self, name: str, environ: Mapping[str, str]) -> dict[str, str]:
        if unset := [variable for variable in self.variables if not environ.get(variable)]:
            raise Invalid(f"The MCP server {name} needs {' and '.join(unset)}, which is not set.")
        return {variable: environ[variable] for variable in self.variables}


class RoutineSettings(Allowance):
    shell_env: tuple[Variable, ...] = ()  # More variables for `shell`.
    mcp: dict[Annotated[str, Field(pattern=f"^{SERVER_NAME}$")], McpServer] = Field(default_factory=dict)

    def server(self, name: str) -> McpServer:
        if name not in self.mcp:
            raise Invalid(
                f"There is no MCP server {shown(name)}.{suggestion(name, self.mcp)} "
                f"Add [routines.mcp.{name}] to {config_file()}."
            )
        return self.mcp[name]

    def fill(self, routine: Routine, zone: str) -> Routine:
        """The routine as it runs: with these defaults, the machine's zone and a whole model id."""
        budgets = Allowance.model_fields.keys() - {"provider", "model"}
        defaults = {name: getattr(self, name) for name in budgets if getattr(routine, name) is None}
        model = check_model_id(self._model(routine))
        return routine.but(**defaults, provider=None, model=model, timezone=routine.timezone or zone)

    def _model(self, routine: Routine) -> str:
        default = whole_model(self.provider, self.model) if self.model else DEFAULT_MODEL
        usual = self.provider or default.partition(":")[0]
        if routine.model:
            return whole_model(routine.provider, routine.model, usual)
        provider = routine.provider or usual
        for model in (default, DEFAULT_MODEL):
            if model.startswith(f"{provider}:"):
                return model
        raise Invalid(f"The provider {provider} has no default model. Name one, as with --model.")


class _File(Written):
    routines: RoutineSettings = Field(default_factory=RoutineSettings)


def read_settings(config: Settings) -> RoutineSettings:
    return _File.read({"routines": config.file.get("routines")}, str(config.path), Known()).routines
