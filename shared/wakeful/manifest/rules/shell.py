"""Finds the commands in a shell script, for deny rules.

This reads the script and runs nothing, so it cannot see a command that is put together at run time. It is
a guard rail and not a sandbox.
"""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

MAX_DEPTH = 20
MAX_WRAPPED_WORDS = 16

_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "while", "until", "do", "coproc"}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "fish", "su", "source", "."}
_EVALUATORS = {"eval", "trap", "watch", "ssh"}
_WRAPPERS = {
    *("sudo", "doas", "env", "command", "builtin", "exec", "time", "nice", "ionice", "nohup", "setsid"),
    *("timeout", "stdbuf", "xargs", "parallel", "busybox", "chroot", "flock", "function"),
}
_FIND_ACTIONS = {"-exec", "-execdir", "-ok", "-okdir"}
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\[[^\]]*\])?\+?=")
_REDIRECTION = re.compile(r"(?:[0-9]{1,4}|&)?(<<<|<<-|<<|>>|>&|<&|>\||<>|>|<)(?!\()")
_PLAIN = re.compile(r"""[^ \t\r\n;&|()<>'"`$\\]+""")
_PLAIN_IN_QUOTES = re.compile(r'[^"`$\\]+')
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`?", re.S)
_ANSI_QUOTES = re.compile(r"\$'((?:[^'\\]|\\.)*+)'?", re.S)
_ANSI_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|([0-7]{1,3})|(.))", re.S)


class TooDeeplyNested(Exception):
    """The script nests so deeply that its commands cannot be checked."""


@dataclass
class _Command:
    words: list[str] = field(default_factory=list)
    redirections: list[str] = field(default_factory=list)
    stdin: list[str] = field(default_factory=list)  # Here-documents, and the arguments of a piped command.


def commands(script: str, depth: int = 0) -> Iterator[str]:
    """Each command, unquoted and with single spaces: as written, and without its path or its wrappers."""
    reader = _Reader(script, [])
    reader.script(depth)
    for command in reader.found:
        yield " ".join(command.words + command.redirections)
        for words in _unwrapped(command.words):
            program = posixpath.basename(words[0])
            yield " ".join(words)
            yield " ".join([program, *words[1:]])
            if command.redirections:
                yield " ".join([program, *words[1:], *command.redirections])
            for inner in _scripts_run_by(program, words[1:], command.stdin):
                yield from commands(inner, depth + 4)  # Each level may be read more than once.


def _unwrapped(words: list[str]) -> Iterator[list[str]]:
    start = next((n for n, w in enumerate(words) if w not in _KEYWORDS and not _ASSIGNMENT.match(w)), None)
    if start is None:
        return
    starts = [start]
    if posixpath.basename(words[start]) in _WRAPPERS:
        # Which options of a wrapper take a value is not known, so any word may be the program.
        starts += [n for n in range(start + 1, len(words)) if not words[n].startswith("-")][
            :MAX_WRAPPED_WORDS
        ]
    for n in starts:
        yield words[n:]
    if any(posixpath.basename(words[n]) == "find" for n in starts):
        for n in [n for n, word in enumerate(words[:-1]) if word in _FIND_ACTIONS][:MAX_WRAPPED_WORDS]:
            yield from _unwrapped([word for word in words[n + 1 :] if word not in _FIND_ACTIONS])


def _scripts_run_by(program: str, arguments: list[str], stdin: list[str]) -> list[str]:
    plain = [argument for argument in arguments if not argument.startswith("-")]
    if program in _EVALUATORS:
        return list(dict.fromkeys([" ".join(arguments), *plain]))
    if program in _SHELLS:
        return plain if any(re.fullmatch("-[a-zA-Z]*c[a-zA-Z]*", a) for a in arguments) else stdin
    return []


class _Reader:
    def __init__(self, text: str, found: list[_Command]) -> None:
        self.text, self.at, self.found = text, 0, found
        # The pending here-documents, each as (delimiter, is expanded, the command that reads it).
        self.documents: list[tuple[str, bool, _Command]] = []

    def script(self, depth: int, nested: bool = False) -> None:
        """Reads commands to the end of the text, or if `nested` to the closing parenthesis."""
        if depth > MAX_DEPTH:
            raise TooDeeplyNested
        command = _Command()
        while self.at < len(self.text):
            char = self.text[self.at]
            if char in " \t\r" or self.text.startswith("\\\n", self.at):
                self.at += 1 + (char == "\\")
            elif char == "#":
                self._line(keep_end=True)
            elif redirection := _REDIRECTION.match(self.text, self.at):
                self._redirect(command, redirection, depth)
            elif char in ";&|()\n":
                self.at += 1
                self._keep(command)
                if char == ")" and nested:
                    return
                if char == "(":
                    self.script(depth + 1, nested=True)
                elif char == "\n":
                    self._here_documents(depth)
                piped = [" ".join(command.words[1:]), *command.words[1:]] if char == "|" else []
                command = _Command(stdin=piped)
                if piped:
                    self.documents = [(last, expands, command) for last, expands, _ in self.documents]
            else:
                command.words.append(self._word(depth))
        self._keep(command)

    def _keep(self, command: _Command) -> None:
        if command.words or command.redirections:
            self.found.append(command)

    def _line(self, keep_end: bool = False) -> str:
        start, end = self.at, self.text.find("\n", self.at)
        self.at = len(self.text) if end < 0 else end + (not keep_end)
        return self.text[start : self.at]

    def _redirect(self, command: _Command, operator: re.Match[str], depth: int) -> None:
        self.at = operator.end()
        while self.text.startswith((" ", "\t"), self.at):
            self.at += 1
        start, target = self.at, self._word(depth)
        command.redirections += [operator[0], target]
        if operator[1] == "<<<":
            command.stdin.append(target)
        elif operator[1].startswith("<<"):
            self.documents.append((target, self.text[start : self.at] == target, command))

    def _here_documents(self, depth: int) -> None:
        documents, self.documents = self.documents, []
        for last, expands, command in documents:
            end = re.compile(rf"^\t*{re.escape(last)}\r?$", re.M).search(self.text, self.at)
            if not last or not end:  # Perhaps a shift, as in $((1 << 2)): what follows is still commands.
                continue
            body, self.at = self.text[self.at : end.start()], end.end()
            command.stdin.append(body)
            if expands:
                _Reader(body, self.found)._quoted(depth + 1, closing=None)

    def _word(self, depth: int) -> str:
        parts = []
        while self.at < len(self.text):
            char = self.text[self.at]
            if plain := _PLAIN.match(self.text, self.at):
                parts.append(plain[0])
                self.at = plain.end()
            elif char == "'":
                end = self.text.find("'", self.at + 1)
                end = len(self.text) if end < 0 else end
                parts.append(self.text[self.at + 1 : end])
                self.at = end + 1
            elif ansi := _ANSI_QUOTES.match(self.text, self.at):
                parts.append(_ANSI_ESCAPE.sub(_unescaped, ansi[1]))
                self.at = ansi.end()
            elif self.text.startswith(('"', '$"'), self.at):
                self.at += 1 + (char == "$")
                parts.append(self._quoted(depth, closing='"'))
            elif char in "`$\\" or self.text.startswith(("<(", ">("), self.at):
                parts.append(self._special(depth))
            else:
                break
        return "".join(parts)

    def _quoted(self, depth: int, closing: str | None) -> str:
        parts = []
        while self.at < len(self.text) and self.text[self.at] != closing:
            if plain := _PLAIN_IN_QUOTES.match(self.text, self.at):
                parts.append(plain[0])
                self.at = plain.end()
            else:
                parts.append(self._special(depth))
        self.at += 1
        return "".join(parts)

    def _special(self, depth: int) -> str:
        """Reads an escape or a substitution, whose own commands are kept too."""
        start, pair = self.at, self.text[self.at : self.at + 2]
        if pair[0] == "\\":
            self.at += 2
            return pair[1:].strip("\n")
        if pair in ("$(", "<(", ">("):
            self.at += 2
            self.script(depth + 1, nested=True)
        elif ticks := _BACKTICKS.match(self.text, self.at):
            _Reader(re.sub(r"\\([`\\$])", r"\1", ticks[1]), self.found).script(depth + 1)
            self.at = ticks.end()
        else:
            self.at += 1
        return self.text[start : self.at]


def _unescaped(escape: re.Match[str]) -> str:
    if escape[4]:
        return {"n": "\n", "t": "\t"}.get(escape[4], escape[4])
    return chr(int(escape[3], 8) if escape[3] else int(escape[1] or escape[2], 16))
