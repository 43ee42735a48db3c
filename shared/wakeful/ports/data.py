"""The base of every value that crosses a boundary."""

from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict

# A setting that an environment variable gives as words between commas or spaces.
WordList = Annotated[
    tuple[str, ...], BeforeValidator(lambda v: v.replace(",", " ").split() if isinstance(v, str) else v)
]


class Data(BaseModel):
    """Immutable, and built on first use so that importing a model costs a cold start almost nothing."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Strict(Data):
    """For values that people type. An unknown key is refused, since it is most likely a typo."""

    model_config = ConfigDict(extra="forbid")
