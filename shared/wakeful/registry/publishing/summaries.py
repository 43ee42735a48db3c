"""A listing's description as plain text, for places that cannot show Markdown."""


def summary_of(description: str) -> str:
    """The words of the description on one line, without Markdown's marks or the addresses of its links."""
    if not description:
        return ""
    from markdown_it import MarkdownIt

    words = []
    for block in (
        MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).parse(description)
    ):
        for token in block.children or [block]:
            words.append(" " if token.type.endswith("break") else token.content)
        words.append(" ")
    return " ".join("".join(words).split())
