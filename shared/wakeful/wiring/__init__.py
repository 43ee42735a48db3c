"""Reads the settings, and builds the platform with a backend behind each port."""
