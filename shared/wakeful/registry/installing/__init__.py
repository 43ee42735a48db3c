"""From a release to an install: consent, dependencies and updates."""
