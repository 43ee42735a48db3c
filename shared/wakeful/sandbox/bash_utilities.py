"""Corrects four of bashkit's utilities.

Its `seq` stops at 100,000 lines, its `date -d` knows few forms of date, and its `tee` spoils binary data.
Its `touch` cannot set a time through the mounts of `bash_mounts`.
"""

import posixpath
import re
import shlex
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from bashkit import Bash, CommandContext

from wakeful.sandbox.bash_interpreters import BROKEN_PIPE, NewShell
from wakeful.sandbox.program import Program, need

SHIFT = re.compile(
    r"(?:(?<![\w:-])([+-]? ?\d+) *|([+-]\d+) *|\b(next|last) +)"
    r"(year|month|week|day|hour|minute|min|second|sec)s?\b( +ago)?",
    re.IGNORECASE,
)
SECONDS = {"week": 604800, "day": 86400, "hour": 3600, "minute": 60, "min": 60, "second": 1, "sec": 1}
MONTHS = {"year": 12, "month": 1}
SPELLED_DATES = ("%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y", "%m/%d/%Y", "%Y/%m/%d", "%Y%m%d")
LINES_AT_ONCE = 10_000


class Utilities:
    def __init__(self, program: Program, new_shell: NewShell, new_plain_shell: NewShell) -> None:
        self.program, self.new_shell, self.new_plain_shell = program, new_shell, new_plain_shell
        self.commands = {"seq": self.seq, "date": self.date, "tee": self.tee, "touch": self.touch}

    def add_to(self, shell: Bash) -> None:
        for name in self.commands:
            for prefix in ("", "/bin/", "/usr/bin/"):
                shell.add_command(prefix + name, self.run)

    async def run(self, context: CommandContext) -> int:
        try:
            return await self.commands[posixpath.basename(context.name)](context)
        except BrokenPipeError:
            return BROKEN_PIPE

    async def original(self, context: CommandContext, argv: list[str], *, plain: bool = False) -> int:
        shell = (self.new_plain_shell if plain else self.new_shell)(context.cwd, context.env)
        result = await shell.execute(shlex.join([posixpath.basename(context.name), *argv]))
        with suppress(BrokenPipeError):
            await context.stdout.write(result.stdout.encode())
        await context.stderr.write(result.stderr.encode())
        return result.exit_code

    async def seq(self, context: CommandContext) -> int:
        match [int(word) if re.fullmatch(r"-?[0-9]{1,18}", word) else None for word in context.argv]:
            case [int(last)]:
                numbers = range(1, last + 1)
            case [int(first), int(last)]:
                numbers = range(first, last + 1)
            case [int(first), int(step), int(last)] if step:
                numbers = range(first, last + (1 if step > 0 else -1), step)
            case _:
                return await self.original(context, context.argv)
        for start in range(0, len(numbers), LINES_AT_ONCE):
            await context.stdout.write(b"".join(b"%d\n" % n for n in numbers[start : start + LINES_AT_ONCE]))
        return 0

    async def touch(self, context: CommandContext) -> int:
        for word in context.argv:
            need(self.program, posixpath.join(context.cwd, word.removeprefix("--reference=")), "name")
        return await self.original(context, context.argv, plain=True)

    async def tee(self, context: CommandContext) -> int:
        data = b"".join([chunk async for chunk in context.stdin])
        appends = any(re.fullmatch(r"-\w*a\w*|--append", word) for word in context.argv)
        save = context.fs.append_file if appends else context.fs.write_file
        streams = {"/dev/stdout": context.stdout, "/dev/stderr": context.stderr}
        status = 0
        for name in (*(word for word in context.argv if not word.startswith("-")), "/dev/stdout"):
            if name in streams:
                await streams[name].write(data)
            elif name != "/dev/null":
                try:
                    save(posixpath.join(context.cwd, name), data)
                except RuntimeError as error:
                    await context.stderr.write(f"tee: {name}: {error}\n".encode())
                    status = 1
        return status

    async def date(self, context: CommandContext) -> int:
        argv = [
            part
            for word in context.argv
            for part in (word.split("=", 1) if word[:7] == "--date=" else [word])
        ]
        for index, word in enumerate(argv[:-1]):
            if re.fullmatch(r"-u?d|--date", word):
                utc = any(flag in argv for flag in ("-u", "-ud", "--utc"))
                with suppress(ValueError, OverflowError):  # bashkit's `date` then reports the invalid date.
                    argv[index + 1] = await self.resolve(argv[index + 1], utc, context)
        return await self.original(context, argv)

    async def resolve(self, text: str, utc: bool, context: CommandContext) -> str:
        """`2024-01-31 +1 month` in a form that bashkit reads. As in GNU date, it overflows into March."""
        base = " ".join(SHIFT.sub(" ", text).split()) or "now"
        for form in SPELLED_DATES:
            with suppress(ValueError):
                base = datetime.strptime(base.replace(",", ""), form).replace(tzinfo=UTC).date().isoformat()
        if not (shifts := SHIFT.findall(text)):
            return base
        line = shlex.join(["date", *["-u"] * utc, "-d", base, "+%Y-%m-%d %H:%M:%S"])
        moment = datetime.fromisoformat(
            (await self.new_shell(context.cwd, context.env).execute(line)).stdout.strip()
        )
        for count, joined, word, unit, ago in shifts:
            steps = int((count or joined).replace(" ", "") or (1 if word.lower() == "next" else -1))
            steps *= -1 if ago else 1
            year, month = divmod(
                moment.year * 12 + moment.month - 1 + steps * MONTHS.get(unit.lower(), 0), 12
            )
            rest = timedelta(days=moment.day - 1, seconds=steps * SECONDS.get(unit.lower(), 0))
            moment = moment.replace(year=year, month=month + 1, day=1) + rest
        return moment.isoformat(" ")
