"""A page's main content as Markdown, without menus, footers or hidden elements."""

import re
from collections import Counter
from urllib.parse import quote, urljoin

from bs4 import BeautifulSoup
from markdownify import MarkdownConverter
from selectolax.lexbor import LexborHTMLParser, LexborNode

_HIDDEN = (
    "script, style, template, svg, canvas, iframe, object, dialog:not([open]), "
    '[hidden]:not([hidden="until-found"]), [aria-hidden="true"], [style*="display:none" i], '
    '[style*="display: none" i], [style*="visibility:hidden" i], [style*="visibility: hidden" i]'
)
# Inside an article, a header holds the title and an aside is a note. Outside, both belong to the site.
_BOILERPLATE = (
    "noscript, nav, [role=navigation], [role=banner], [role=contentinfo], [role=search], "
    ":is(header, footer, aside):not(:is(main, article, section, [role=main]) *), "
    "#onetrust-consent-sdk, #CybotCookiebotDialog, #cookie-banner, .cookie-banner, .cookie-consent"
)
# Parsing slows with the square of the nesting, and conversion takes seconds for each megabyte.
_MAX_TAGS = 60_000
_MAX_DEPTH = 4000
_TAG = re.compile(r"<(/?)([a-zA-Z][a-zA-Z0-9-]*)")
_NEED_NO_END = {"br", "dd", "dt", "hr", "img", "input", "li", "option", "p", "path", "td", "th", "tr", "wbr"}
_MAX_NUMBERED_ITEMS = 300  # markdownify's time grows with the square of a numbered list's length.


def main_content(html: str, url: str) -> str:
    end = _convertible_length(html)
    tree = LexborHTMLParser(html[:end])
    title = " ".join(node.text().split()) if (node := tree.css_first("head > title")) else ""
    if base := tree.css_first("base[href]"):
        url = _absolute(url, base.attributes["href"]) or url
    text = ""
    if tree.body:
        _remove(tree.body, _HIDDEN)
        root = _main(tree.body)
        _resolve_links(root, url)
        whole = root.html or ""
        _remove(root, _BOILERPLATE)
        # Some pages are nothing but navigation, and then that is their content.
        text = _markdown(root.html or "") or _markdown(whole)
    if end < len(html):
        text += "\n\n[The rest of this page is left out, because it is too large.]"
    return f"Title: {title}\n\n{text}".strip() if title and text else text


def _convertible_length(html: str) -> int:
    """How many characters of the page can be converted in a few seconds."""
    unclosed: Counter[str] = Counter()
    depth = 0
    for count, tag in enumerate(_TAG.finditer(html)):
        closes, name = tag[1], tag[2].lower()
        if name not in _NEED_NO_END and (unclosed[name] or not closes):
            change = -1 if closes else 1
            unclosed[name] += change
            depth += change
        if count == _MAX_TAGS or depth > _MAX_DEPTH:
            return tag.start()
    return len(html)


def _remove(root: LexborNode, selector: str) -> None:
    for node in reversed(root.css(selector)):  # Children go before their parents.
        if node.mem_id != root.mem_id:
            node.decompose()


def _main(body: LexborNode) -> LexborNode:
    """What the page marks as its content, unless that is a teaser or an empty shell."""
    size = len(body.text(strip=True))
    for selector, share in (("main, [role=main]", 0.1), ("article", 0.4)):
        found = body.css(selector)
        if len({node.mem_id for node in found}) == 1 and len(found[0].text(strip=True)) > size * share:
            return found[0]
    return body


def _resolve_links(root: LexborNode, url: str) -> None:
    for node in root.css("a, img"):
        name = "href" if node.tag == "a" else "src"
        target = node.attributes.get(name) or "#"
        absolute = None if target.startswith("#") else _absolute(url, target)
        if node.tag == "img" and not (absolute and node.attributes.get("alt")):
            node.decompose()
            continue
        node.attrs[name] = absolute or ""
        node.attrs["title"] = ""


def _absolute(base: str, target: str | None) -> str | None:
    try:
        joined = urljoin(base, (target or "").strip())
    except ValueError:
        return None
    if not joined.lower().startswith(("https:", "http:", "mailto:")):
        return None
    return re.sub(r"[\s()<>]", lambda found: quote(found[0]), joined)


def _markdown(html: str) -> str:
    converter = MarkdownConverter(
        heading_style="ATX", bullets="-", escape_asterisks=False, escape_underscores=False
    )
    try:
        soup = BeautifulSoup(html, "html.parser")
        for numbered in soup.find_all("ol"):
            if len(numbered.find_all("li", recursive=False)) > _MAX_NUMBERED_ITEMS:
                numbered.name = "ul"
        text = converter.convert_soup(soup)
    except (RecursionError, ValueError):  # Nested too deep, or a numeric attribute is malformed.
        text = LexborHTMLParser(html).text(separator="\n", strip=True)
    return re.sub(r"\n\s*\n", "\n\n", text).strip()
