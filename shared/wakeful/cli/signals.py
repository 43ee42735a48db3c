"""What a command does when it is asked to end."""

import signal


def interrupt_on_termination() -> None:
    """SIGTERM and SIGHUP then unwind as Ctrl-C does, so that the command can stop what it started."""
    for name in ("SIGTERM", "SIGHUP"):
        # Windows has no SIGHUP, and under nohup it must stay ignored.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), signal.default_int_handler)
