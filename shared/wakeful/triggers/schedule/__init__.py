"""Waking at set times."""
