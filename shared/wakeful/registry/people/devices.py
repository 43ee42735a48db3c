"""A name for a browser's session, by which its user can tell it from their others."""

# In each table the first match counts: Edge also claims to be Chrome, and Android to be Linux.
_BROWSERS = {
    "Edg": "Edge",
    "OPR/": "Opera",
    "Firefox/": "Firefox",
    "FxiOS/": "Firefox",
    "Chrome/": "Chrome",
    "CriOS/": "Chrome",
    "Safari/": "Safari",
}
_SYSTEMS = {
    "iPhone": "iPhone",
    "iPad": "iPad",
    "Android": "Android",
    "Windows": "Windows",
    "CrOS": "ChromeOS",
    "Macintosh": "macOS",
    "Linux": "Linux",
}


def device_name(user_agent: str) -> str:
    """Such as `Firefox on Windows`. It holds none of the header's own text."""
    browser = next((name for word, name in _BROWSERS.items() if word in user_agent), "Browser")
    system = next((name for word, name in _SYSTEMS.items() if word in user_agent), None)
    return f"{browser} on {system}" if system else browser
