"""Recognises keys and tokens by their issuers' formats."""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from wakeful.errors import Invalid
from wakeful.manifest.openapi import read_document
from wakeful.manifest.packages.package import Package
from wakeful.manifest.reading.problems import Problem

MOST_PER_KIND = 5

# Each pattern starts with fixed text, which keeps a scan of 50 MB quick.
_FORMATS = (
    ("a private key", rb"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----[^-]{0,200}?[A-Za-z0-9+/]{40}"),
    ("an AWS access key", rb"A[KS]IA[A-Z2-7]{16}\b"),
    ("a model provider's key", rb"sk-(?:(?:proj|svcacct|admin|ant|or)-[\w-]{24,}|[A-Za-z0-9]{32,})"),
    ("a GitHub token", rb"gh[pousr]_[A-Za-z0-9]{36,}"),
    ("a GitHub token", rb"github_pat_\w{40,}"),
    ("a GitLab token", rb"glpat-[\w-]{20,}"),
    ("a Slack token", rb"xox[abeprs]-[0-9]+-[A-Za-z0-9-]{10,}"),
    ("a Slack webhook", rb"hooks\.slack\.com/services/T\w+/B\w+/\w{20,}"),
    ("a Discord webhook", rb"discord(?:app)?\.com/api/webhooks/[0-9]+/[\w-]{50,}"),
    ("a Google key", rb"AIza[\w-]{35}(?![\w-])"),
    ("a Google token", rb"ya29\.[\w-]{40,}"),
    ("a Google client secret", rb"GOCSPX-[\w-]{24,}"),
    ("a Stripe key", rb"sk_live_[A-Za-z0-9]{20,}"),
    ("a Stripe key", rb"rk_live_[A-Za-z0-9]{20,}"),
    ("a webhook secret", rb"whsec_[A-Za-z0-9+/]{24,}"),
    ("an npm token", rb"npm_[A-Za-z0-9]{36}\b"),
    ("a Hugging Face token", rb"hf_[A-Za-z]{34}\b"),
    ("a SendGrid key", rb"SG\.[\w-]{22}\.[\w-]{43}"),
    ("a Wakeful token", rb"wk_[\w-]{32,}"),
)
_PASSWORD_IN_URL = re.compile(rb"://[\w.%-]{1,64}:(?=[^@\s/]*[0-9])([\w.%~!*+=-]{12,200})@[\w-]")
# A private key that documentation has cut short, with dots in place of most of it.
_SHORTENED_KEY = re.compile(rb"-----[^-]+-----(?=[^-]{0,300}-----END)[^-]*?(?:[\w+/.]\.|\.\s*-|\xe2\x80\xa6)")
# A value assigned to a name that suggests a secret: `API_KEY=...`, `"client_secret": "..."`, `Bearer ...`.
_ASSIGNED = re.compile(rb"""(?:["']?[ \t]*[:=][ \t]*["']?|[ ])([A-Za-z0-9+/_.=-]{24,})""")
_SECRET_NAMES = (rb"api[_-]?key", b"secret", b"secret_access_key", b"access_token", b"password", b"bearer")
_PLACEHOLDER = re.compile(rb"(?i)example|your|xxxx|dummy|placeholder|redacted|changeme|(.)\1{7}")
_WORD = re.compile(rb"[\w+/.-]{12,}")
_EXAMPLE_KEY = re.compile(r"(x-)?(examples?|code-?samples)", re.I)


def find_secrets(package: Package) -> list[Problem]:
    """Each place that holds something like a key or a token. The secret itself is never quoted."""
    return [problem for file in sorted(package.files.items()) for problem in _secrets_in(*file)]


def _secrets_in(name: str, content: bytes) -> Iterator[Problem]:
    text = content.replace(b"\0", b"")  # Makes the Latin letters of UTF-16 readable too.
    lines: dict[int, str] = {}
    for what, positions in _findings(text, cache(lambda: _example_words(name, content))):
        for position, _ in zip(positions, range(MOST_PER_KIND), strict=False):
            lines.setdefault(text.count(b"\n", 0, position) + 1, what)
    for line, what in sorted(lines.items()):
        yield Problem(
            f"{name}: line {line}",
            f"This looks like {what}, and everyone who installs the package could read it. "
            "Remove it and revoke it. If it is only a sample, put the word EXAMPLE in it.",
        )


def _findings(text: bytes, example_words: Callable[[], set[bytes]]) -> Iterator[tuple[str, Iterator[int]]]:
    def outside_examples(values: Iterable[re.Match[bytes]]) -> Iterator[int]:
        for value in values:
            if not (words := _WORD.findall(value[1])) or not example_words().issuperset(words):
                yield value.start()

    # A key in its issuer's format counts even in an example, which is where people paste their own.
    for what, pattern in _FORMATS:
        yield what, (found.start() for found in re.finditer(pattern, text) if _is_real(found, text))
    in_urls = (found for found in _PASSWORD_IN_URL.finditer(text) if _is_real(found, text))
    yield "a password in an address", outside_examples(in_urls)
    lower = text.lower()
    for secret_name in _SECRET_NAMES:
        values = (_ASSIGNED.match(text, found.end()) for found in re.finditer(secret_name, lower))
        yield "a key or a password", outside_examples(v for v in values if v and _is_random(v[1]))


def _example_words(name: str, content: bytes) -> set[bytes]:
    """The long words that occur only in the examples of an OpenAPI document. Other files have none."""
    inside, outside = set[str](), set[str]()

    def collect(node: object, texts: set[str]) -> None:
        if isinstance(node, str):
            texts.add(node)
        elif isinstance(node, list):
            for item in node:
                collect(item, texts)
        elif isinstance(node, dict):
            for key, item in node.items():
                collect(item, inside if _EXAMPLE_KEY.fullmatch(key) else texts)

    if name.lower().endswith((".json", ".yaml", ".yml")):
        with suppress(Invalid):
            collect(read_document(content, name), outside)
    examples, others = (
        set(_WORD.findall("\n".join(texts).encode(errors="replace"))) for texts in (inside, outside)
    )
    return examples - others


def _is_real(found: re.Match[bytes], text: bytes) -> bool:
    if found[0].startswith(b"-----"):
        return not _SHORTENED_KEY.match(text, found.start())
    inside_word = found[0][:1].isalnum() and text[max(found.start() - 1, 0) : found.start()].isalnum()
    return not inside_word and not _PLACEHOLDER.search(found[0])


def _is_random(value: bytes) -> bool:
    """Words and names switch between letters and digits once or twice. Random text does it all the time."""
    return len(re.findall(rb"[A-Za-z][0-9]", value)) >= 3 and not _PLACEHOLDER.search(value)
