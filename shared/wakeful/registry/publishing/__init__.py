"""From a draft to a release in the catalogue."""
