"""Turns HTML and PDF from outside into text, within limits of CPU time and memory."""
