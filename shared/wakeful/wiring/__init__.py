"""Reads the settings, and builds the platform with a backend behind each port."""

from wakeful.wiring.imports import serialize_imports

serialize_imports()  # Every process that runs agents loads this package before it starts its threads.
