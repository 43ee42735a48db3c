"""Plain-text e-mail, from the operator's address."""

from wakeful.backends.letter import compose
from wakeful.errors import Invalid
from wakeful.notify.carrier import Address, Outlets, takes_no_secret
from wakeful.notify.message import Message, Part
from wakeful.ports.mail import Mail

SUBJECT_LENGTH = 150


def accept(to: str, secret: str | None, outlets: Outlets) -> Address:
    takes_no_secret("email", secret)
    compose("wakeful@localhost", to, "", "", "draft")  # An address is good if a letter can be written to it.
    _mail(outlets)
    return Address(to=to, label=to)


def parts(message: Message) -> list[Part]:
    subject = " ".join(f"{message.agent}: {message.text}".split())
    if len(subject) > SUBJECT_LENGTH:
        subject = subject[: SUBJECT_LENGTH - 1] + "…"
    return [Part(subject, message.body, message.link)]


def send(address: Address, message: Message, part: Part, outlets: Outlets) -> None:
    _mail(outlets).send(address.to, part.title, f"{part.text}\n\n{message.agent}\n{part.link}\n", message.id)


def _mail(outlets: Outlets) -> Mail:
    if (mail := outlets.mail()) is None:
        raise Invalid(
            "This Wakeful has no way to send e-mail. Its operator sets WAKEFUL_SMTP_URL and "
            "WAKEFUL_MAIL_FROM on a single machine, or the stack's MailFrom on AWS."
        )
    return mail
