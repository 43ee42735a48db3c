"""Waking when a sender posts to a secret URL."""
