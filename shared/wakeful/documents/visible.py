"""The text of an HTML page as a person sees it: a line for each block, and nothing of the markup."""

import re
from collections.abc import Iterator

from selectolax.lexbor import LexborNode

from wakeful.documents.isolation import Allow, parse_html, read_html

_HIDDEN_TAGS = re.compile("script|style|template|svg|canvas|iframe|object|datalist|title|noembed|noframes")
_HIDING_STYLE = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_BLOCK = re.compile(
    "address|article|aside|blockquote|br|button|caption|center|dd|details|dialog|div|dl|dt|fieldset|figcaption"
    "|figure|footer|form|h[1-6]|header|hr|legend|li|main|nav|ol|option|p|pre|section|summary|table|tr|ul"
)
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def visible_text(html: str) -> tuple[str, str]:
    """Gives the text, and the language that the page says it is in."""
    return read_html(_extract, html)


def _extract(allow: Allow, html: str) -> tuple[str, str]:
    tree = parse_html(allow, html)
    allow(1 + 5 * len(html) / 1e6)
    language = tree.root.attributes.get("lang") if tree.root else None
    text = "".join(_pieces(tree.body)) if tree.body else ""
    # Shops write cents as a superscript with no decimal point. `_pieces` marks a superscript with NUL.
    text = re.sub(r"(?<=\d)\0(?=\d\d(?!\d))", ".", text).replace("\0", "")
    return tidy(text), language or ""


def tidy(text: str) -> str:
    """Drops empty lines and collapses whitespace. Tabs stay, since they separate table cells."""
    lines = (line.split("\t") for line in text.translate(_INVISIBLE).splitlines())
    cells = (filter(None, (" ".join(cell.split()) for cell in line)) for line in lines)
    return "\n".join(filter(None, map("\t".join, cells)))


def _pieces(body: LexborNode) -> Iterator[str]:
    stack: list[tuple[LexborNode | str, bool]] = [(body, False)]
    while stack:
        node, preformatted = stack.pop()
        if isinstance(node, str):
            yield node
        elif (tag := node.tag or "") == "-text":
            text = node.text_content or ""
            yield text if preformatted else re.sub(r"\s+", " ", text)
        elif tag[:1].isalpha() and _is_visible(node, tag):
            edge = "\n" if _BLOCK.fullmatch(tag) else "\t" if tag in ("td", "th") else ""
            yield "\0" if tag == "sup" else edge
            if tag == "input" and (node.attributes.get("type") or "").lower() in ("submit", "button"):
                yield f"\n{node.attributes.get('value') or ''}\n"
            stack.append((edge, False))
            children = list(node.iter(include_text=True))
            stack += [(child, preformatted or tag == "pre") for child in reversed(children)]


def _is_visible(node: LexborNode, tag: str) -> bool:
    if tag == "body":
        return True  # Many pages hide the body only until their scripts have loaded.
    attributes = node.attributes
    return not (
        _HIDDEN_TAGS.fullmatch(tag)
        or ("hidden" in attributes and attributes["hidden"] != "until-found")
        or (tag == "dialog" and "open" not in attributes)
        or _HIDING_STYLE.search(attributes.get("style") or "")
    )
