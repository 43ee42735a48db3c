"""Waking when a web page changes."""
