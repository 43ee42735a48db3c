"""Music and speech on ElevenLabs' API, and speech and transcription on OpenAI's."""

import posixpath

from pydantic import Field

from wakeful.engine.tool import Result
from wakeful.errors import Invalid, TooLarge
from wakeful.ports.data import Data
from wakeful.tools.media.call import MediaCall, OutputArguments

_RECORDINGS = (".flac", ".m4a", ".mp3", ".mp4", ".mpeg", ".mpga", ".ogg", ".wav", ".webm")
_MAX_RECORDING_MB = 25
_BYTES_PER_SECOND = 16_000  # An MP3 at 128 kbit/s. Estimates the duration if the provider reports none.


class Music(OutputArguments):
    prompt: str = Field(min_length=1, max_length=4000, description="Genre, mood, instruments and any lyrics.")
    seconds: int = Field(30, ge=3, le=600)
    instrumental: bool = False


class Speech(OutputArguments):
    text: str = Field(min_length=1, max_length=4096)
    voice: str | None = Field(None, pattern=r"^[\w-]{1,64}$", description="The provider's id for a voice.")


class Recording(Data):
    path: str = Field(description="The sound or video file.")


def compose_music(music: Music, media: MediaCall) -> Result:
    path = media.destination(music.path, music.prompt, ".mp3")
    body = {
        "model_id": media.model.name,
        "prompt": music.prompt,
        "music_length_ms": music.seconds * 1000,
        "force_instrumental": music.instrumental,
    }
    return media.save(path, media.buy("/v1/music", body, units=music.seconds).body)


def generate_speech(speech: Speech, media: MediaCall) -> Result:
    path = media.destination(speech.path, speech.text, ".mp3")
    if not (voice := speech.voice or media.model.voice):
        raise Invalid(f"{media.model.model} has no default voice. Name one.")
    if media.model.provider == "elevenlabs":
        route, body = f"/v1/text-to-speech/{voice}", {"model_id": media.model.name, "text": speech.text}
    else:
        route = "/audio/speech"
        body = {"model": media.model.name, "input": speech.text, "voice": voice, "response_format": "mp3"}
    return media.save(path, media.buy(route, body, units=len(speech.text) / 1000).body)


def transcribe_audio(recording: Recording, media: MediaCall) -> Result:
    if not recording.path.lower().endswith(_RECORDINGS):
        raise Invalid(f"path must end in one of {', '.join(_RECORDINGS)}.")
    sound, name = media.call.files.read(recording.path), posixpath.basename(recording.path)
    if len(sound) > _MAX_RECORDING_MB * 2**20:
        raise TooLarge(f"{name} is larger than the {_MAX_RECORDING_MB} MB that can be transcribed at once.")
    path = media.destination(None, name, ".txt")
    answer = media.buy(
        "/audio/transcriptions",
        {"model": media.model.name, "response_format": "json"},
        units=len(sound) / _BYTES_PER_SECOND,
        uploads=[("file", (name, sound))],
    ).json()
    media.apply_usage(answer.get("usage"))
    if not (text := answer["text"].strip().encode(errors="replace")):
        return Result("No speech was heard.", usd=media.usd)
    return Result(f"{media.save(path, text).text}\n\n{text.decode()}", usd=media.usd)
