"""A shell in tmux: type into it, wait, and read what is new."""

import re
import time
from dataclasses import dataclass
from itertools import takewhile
from threading import Event

from wakeful.errors import Invalid, Unavailable
from wakeful.terminal.machine import Machine

COLUMNS, ROWS, HISTORY = 160, 40, 20_000

_NAMED_KEY = r"Enter|Escape|B?Tab|B?Space|Up|Down|Left|Right|Home|End|DC|PageUp|PageDown|F\d\d?"
_KEY = rf"(?:[CM]-)+[!-~]|(?:[CMS]-)*(?:{_NAMED_KEY})"
_KEY_NAMES = re.compile(rf"(?:{_KEY})(?: (?:{_KEY}))*")
_REPORT = re.compile(r"^(?P<state>prompt|found|busy) (?P<view>screen|history)\n", re.MULTILINE)
_MAX_WAIT_PER_COMMAND = 2  # Seconds. A longer wait is split up, so that it can be cancelled.
_CHARACTERS_A_COMMAND = 1000  # tmux refuses a command of 16 KB.

# Bash sets the pane's title to show whether it is at its prompt. The title changes in order with the output.
# After an `exit`, the loop starts a new shell in the same pane.
_SHELL = r"""
unset TMUX
export LANG="${LANG:-C.UTF-8}" PROMPT_COMMAND='printf "\033]2;at-prompt\007"' PS0='\e]2;running\a'
shell=$(command -v bash || command -v sh)
while [ -t 0 ]; do "$shell" -i; sleep 0.2; done
"""

# Each script below is one round trip to the machine. Text reaches it only as arguments.
_OPEN = f"""
tmux -u has-session -t "=$1" 2>/dev/null ||
tmux -u -f /dev/null start-server \\; set -g history-limit {HISTORY} \\; \\
  new-session -d -s "$1" -x {COLUMNS} -y {ROWS} sh -c "$2" || exit
exec sh -c "$3" sh "$1" 3 "" text
"""

_TYPE_AND_WAIT = r"""
pane="=$1:" seconds=$2 wanted=$3 mode=$4
shift 4
look() { tmux -u capture-pane -p -t "$pane"; }
ask() { tmux -u display-message -p -t "$pane" "$1"; }
at_prompt() {
  case $(ask '#{pane_title}/#{pane_current_command}') in
    running/*) false ;;
    */bash | */sh | */dash | */ash | */zsh | */busybox) true ;;
    *) false ;;
  esac
}

before=$(look) || exit 3
if [ "$mode" = line ] && [ "$(ask '#{pane_title}')" = at-prompt ]; then
  tmux select-pane -t "$pane" -T running
fi
for keys; do
  if [ "$mode" = keys ]; then tmux -u send-keys -t "$pane" "$keys"
  else tmux -u send-keys -t "$pane" -l -- "$keys"; fi
done

sleep "$seconds" >/dev/null 2>&1 &
timer=$! last=$before state=busy
while kill -0 $timer 2>/dev/null; do
  sleep 0.1
  screen=$(look) || break
  if [ "$screen" = "$last" ] && [ -n "$screen" ] && { [ $# = 0 ] || [ "$screen" != "$before" ]; }; then
    at_prompt && state=prompt && break
    case $screen in *"$wanted") [ -n "$wanted" ] && state=found && break ;; esac
  fi
  last=$screen
done
kill $timer 2>/dev/null

if [ "$(ask '#{alternate_on}')" = 1 ]; then echo "$state screen"; look
else echo "$state history"; tmux -u capture-pane -p -J -S - -t "$pane"; fi
"""


@dataclass(frozen=True)
class Output:
    text: str
    at_prompt: bool
    whole_screen: bool  # A full-screen program is open, and `text` is all that it shows.


class TmuxSession:
    """Made by `TerminalAgent.get_session`. A session of that name that already exists is reused."""

    def __init__(self, machine: Machine, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", name):
            raise Invalid(f'"{name}" is not a session name. Use letters, digits, hyphens and underscores.')
        self.name, self.machine = name, machine
        self._read: list[str] = []
        self._open()

    def send_keys(
        self, keystrokes: str, wait_seconds: float = 10, wait_for: str = "", stopped: Event | None = None
    ) -> Output:
        """Types text, or presses keys named as tmux names them, such as `C-c` or `Up Enter`.

        It waits until the shell is at its prompt, or the screen ends with `wait_for`, or the time is up.
        """
        if "\0" in keystrokes + wait_for:
            raise Invalid("A NUL cannot be typed as text. Send C-Space by itself.")
        deadline, pieces = time.monotonic() + wait_seconds, _typing_arguments(keystrokes)
        while True:
            seconds = max(0, min(deadline - time.monotonic(), _MAX_WAIT_PER_COMMAND))
            arguments = [self.name, f"{seconds:.2f}", wait_for.strip(), *pieces]
            ran = self.machine.run(["sh", "-c", _TYPE_AND_WAIT, "sh", *arguments])
            found = _REPORT.search(ran.output)
            if ran.status or not found:
                self._open()
                raise Unavailable("The terminal had been closed. A new one is open, with a new shell.")
            if found["state"] != "busy" or time.monotonic() >= deadline or (stopped and stopped.is_set()):
                break
            pieces = _typing_arguments("")
        lines, whole_screen = _lines(ran.output[found.end() :]), found["view"] == "screen"
        if not whole_screen:
            unchanged = sum(takewhile(bool, map(str.__eq__, self._read, lines)))
            # The last line is repeated, because it is the prompt or the question that is being answered.
            self._read, lines = lines, lines[max(0, min(unchanged, len(lines) - 1)) :]
        return Output("\n".join(lines), found["state"] == "prompt", whole_screen)

    def capture_pane(self, capture_entire: bool = False) -> str:
        """What the screen shows, or with `capture_entire` all that has scrolled off it too."""
        history = ["-S", "-"] if capture_entire else []
        ran = self.machine.run(["tmux", "-u", "capture-pane", "-p", "-J", *history, "-t", f"={self.name}:"])
        return "\n".join(self._read if ran.status else _lines(ran.output))

    def _open(self) -> None:
        ran = self.machine.run(["sh", "-c", _OPEN, "sh", self.name, _SHELL, _TYPE_AND_WAIT])
        if ran.status or not (found := _REPORT.search(ran.output)):
            raise Unavailable(f"tmux could not open the session {self.name}: {ran.output.strip()}")
        self._read = _lines(ran.output[found.end() :])


def _typing_arguments(keystrokes: str) -> list[str]:
    """The arguments of _TYPE_AND_WAIT: the mode, and then the keys or text."""
    if _KEY_NAMES.fullmatch(keystrokes) or re.fullmatch(r"C-[a-z]\n", keystrokes):
        mode, pieces = "keys", keystrokes.split()
    else:
        text = keystrokes.encode(errors="replace").decode().replace("\r\n", "\r").replace("\n", "\r")
        mode = "line" if "\r" in text else "text"
        pieces = [text[at : at + _CHARACTERS_A_COMMAND] for at in range(0, len(text), _CHARACTERS_A_COMMAND)]
    # To tmux, a semicolon at the end of an argument ends the command.
    return [mode, *(f"{piece[:-1]}\\;" if piece.endswith(";") else piece for piece in pieces)]


def _lines(captured: str) -> list[str]:
    return [line.rstrip() for line in captured.rstrip().split("\n")]
