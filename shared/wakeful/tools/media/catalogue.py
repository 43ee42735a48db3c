"""The media models that an agent can name as `model:@terminus/<name>`."""

from typing import Annotated, Any, Literal

from pydantic import Field

from wakeful.models.settings import Dollars, FromJson
from wakeful.ports.data import Data, Strict

Kind = Literal["image", "music", "speech", "transcription", "video"]

FUNCTIONS: dict[Kind, str] = {
    "image": "generate_image",
    "music": "compose_music",
    "speech": "generate_speech",
    "transcription": "transcribe_audio",
    "video": "generate_video",
}


class MediaModel(Strict):
    kind: Kind
    model: str = Field(pattern=r"^[a-z][a-z0-9_-]*:\S+$")  # `provider:model`
    # For one image, 1,000 characters of speech, or a second of music, video or transcribed sound.
    usd: Dollars
    # For a million tokens in and out. Where the provider counts tokens, these replace `usd`.
    usd_per_million_tokens: tuple[Dollars, Dollars] | None = None
    voice: str | None = None  # The default, for speech.

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def name(self) -> str:
        return self.model.partition(":")[2]


# Input has one rate for text and a higher one for pictures. All input is counted at the higher rate.
_GPT_IMAGE = {"kind": "image", "usd": 0.2, "usd_per_million_tokens": (8, 30)}
_ELEVEN_SPEECH = {"kind": "speech", "voice": "JBFqnCBsd6RMkjVDRZzb"}
_BUILT_IN: dict[str, dict[str, Any]] = {
    "gpt-image-2": {**_GPT_IMAGE, "model": "openai:gpt-image-2"},
    "gpt-image-2.6-flare": {**_GPT_IMAGE, "model": "openai:gpt-image-2.6-flare"},
    "gpt-image-2.6-sunburst": {**_GPT_IMAGE, "model": "openai:gpt-image-2.6-sunburst"},
    "gpt-transcribe": {"kind": "transcription", "model": "openai:gpt-transcribe", "usd": 0.000075},
    "gpt-4o-mini-tts": {"kind": "speech", "model": "openai:gpt-4o-mini-tts", "usd": 0.02, "voice": "marin"},
    "eleven-v4": {**_ELEVEN_SPEECH, "model": "elevenlabs:eleven_v4", "usd": 0.08},
    "eleven-music": {"kind": "music", "model": "elevenlabs:music_v2_5", "usd": 0.005},
    "runway-gen-4.5": {"kind": "video", "model": "runway:gen4.5", "usd": 0.12},
    "veo-3.1-fast": {"kind": "video", "model": "runway:veo3.1_fast", "usd": 0.15},
}


class MediaSettings(Data):
    # Added to the built-in models. An entry with a built-in name replaces that model.
    media_models: Annotated[
        dict[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9.-]*$")], MediaModel], FromJson
    ] = Field(default_factory=dict)

    def find(self, name: str) -> MediaModel | None:
        built_in = MediaModel(**_BUILT_IN[name]) if name in _BUILT_IN else None
        return self.media_models.get(name, built_in)

    def functions(self) -> dict[str, str]:
        """The function that each model gives, by the model's name."""
        kinds = {name: entry["kind"] for name, entry in _BUILT_IN.items()}
        kinds |= {name: model.kind for name, model in self.media_models.items()}
        return {name: FUNCTIONS[kind] for name, kind in kinds.items()}
