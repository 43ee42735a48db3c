"""Outgoing e-mail, from the operator's own address."""

from typing import Protocol


class Mail(Protocol):
    def send(self, to: str, subject: str, text: str, message_id: str) -> None:
        """Plain text. Raises Unavailable for a temporary fault, and Invalid for a permanent one."""
