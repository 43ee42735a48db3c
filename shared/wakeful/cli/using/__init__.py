"""Commands for installing agents, talking to them and following their runs."""
