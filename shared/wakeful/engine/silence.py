"""Notices that a model has gone silent. Only heartbeats drive it, so a quick call costs nothing."""

from wakeful.ports.clock import Clock
from wakeful.ports.model import Progress

FIRST_NOTICE_SECONDS, LONGEST_GAP_SECONDS = 10, 60


class Silence:
    """Covers every try at one reply, since a model that hangs is tried again and hangs again."""

    def __init__(self, clock: Clock) -> None:
        self._clock, self._since = clock, clock.now()
        self._output = 0
        self._noticed_at = 0.0  # Seconds into this silence.

    @property
    def seconds(self) -> float:
        return self._clock.now() - self._since

    @property
    def noticed(self) -> bool:
        return bool(self._noticed_at)

    def notice_is_due(self, progress: Progress) -> bool:
        """True after a while without output, and again at growing gaps."""
        if progress.output_tokens not in (0, self._output):
            self._since, self._noticed_at = self._clock.now(), 0
        self._output = progress.output_tokens
        gap = min(max(self._noticed_at, FIRST_NOTICE_SECONDS), LONGEST_GAP_SECONDS)
        if due := self.seconds >= self._noticed_at + gap:
            self._noticed_at = self.seconds
        return due
