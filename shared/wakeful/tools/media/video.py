"""Video, on Runway's API. It takes minutes, so the run sleeps between polls of the task."""

from typing import Literal
from urllib.parse import quote

from pydantic import Field

from wakeful.engine.files import MAX_FILE_BYTES
from wakeful.engine.tool import Pending, Result
from wakeful.errors import Unavailable
from wakeful.ports.model import ModelUnavailable
from wakeful.tools.media.call import MediaCall, OutputArguments

POLL_SECONDS = 15
MAX_POLLS = 120
_RATIOS = {"landscape": "1280:720", "portrait": "720:1280"}


class Video(OutputArguments):
    prompt: str = Field(min_length=1, max_length=1000)
    seconds: int = Field(4, ge=2, le=10, description="Every model takes 4, 6 and 8.")
    shape: Literal["landscape", "portrait"] = "landscape"


def generate_video(video: Video, media: MediaCall) -> Result | Pending:
    path = media.destination(video.path, video.prompt, ".mp4")
    if media.call.state is None:
        body = {
            "model": media.model.name,
            "promptText": video.prompt,
            "ratio": _RATIOS[video.shape],
            "duration": video.seconds,
        }
        task = media.buy("/v1/text_to_video", body, units=video.seconds).json()
        return Pending({"task": task["id"], "polls": 0}, POLL_SECONDS, usd=media.usd)

    state = media.call.state
    try:
        if result := _download_if_ready(state["task"], path, media):
            return result
    except (Unavailable, ModelUnavailable):
        pass  # The video is paid for, so after a transient error, poll again.
    if state["polls"] >= MAX_POLLS:
        raise Unavailable(f"The video was not ready after {MAX_POLLS * POLL_SECONDS // 60} minutes.")
    return Pending({**state, "polls": state["polls"] + 1}, POLL_SECONDS)


def _download_if_ready(id: str, path: str, media: MediaCall) -> Result | None:
    timeout = min(120, media.call.seconds_left)
    task = media.account.send("GET", f"/v1/tasks/{quote(id, safe='')}", timeout=timeout).json()
    if task["status"] in ("FAILED", "CANCELLED"):
        return Result(f"No video was made. {task.get('failure', 'It was cancelled.')}", failed=True)
    if task["status"] != "SUCCEEDED":
        return None
    # The provider chose this address, so the request passes the address guard and carries no key.
    download = media.net.request("GET", task["output"][0], timeout=timeout, max_bytes=MAX_FILE_BYTES)
    return media.save(path, download.body) if download.ok else None
