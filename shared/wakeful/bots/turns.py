"""What a bot does with its messages, once the closer of `triggers.deliveries` hands them over in order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from wakeful.bots.access import BotAccess, if_possible, kind_of
from wakeful.bots.cards import press
from wakeful.bots.kind import BotKind, BotMessage
from wakeful.bots.manage import LINK_CODE
from wakeful.bots.posting import post
from wakeful.bots.questions import answerable
from wakeful.bots.threads import find_thread, load_thread, save_thread
from wakeful.engine.fence import fence
from wakeful.engine.files import MAX_FILE_BYTES
from wakeful.engine.start import MAX_MESSAGE_CHARACTERS, NewRun, start_run
from wakeful.engine.uploads import MAX_ATTACHMENTS, save_uploads
from wakeful.errors import Unavailable, WakefulError
from wakeful.manifest.rules.flows import READS_PRIVATE
from wakeful.notify.channel_kind import Undelivered
from wakeful.store.bots import Bot, BotThread, Outgoing, Typing, save_bot
from wakeful.store.deliveries import Closer, Delivery, Payload
from wakeful.store.installs import Install
from wakeful.store.lanes import Lane
from wakeful.store.marks import UNMARKED, USERS_FILE, Marks
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction
from wakeful.triggers.deliveries.definition import DeliveryRefinement
from wakeful.triggers.deliveries.incoming import digest_of, text_of
from wakeful.triggers.deliveries.recipient import NotYet, Recipient

Step = Callable[[Transaction], object]
OUTSIDE_CHARACTERS = 16_000
DOWNLOAD_SECONDS = 30  # For all of a turn's files, which must come within the closer's lease.
RETRY_DOWNLOADS_FOR, RETRY_DOWNLOADS_EVERY = 120, 10  # The thread's later messages wait meanwhile.
BY_THREAD = DeliveryRefinement.model_validate({"group_by": "body.threads[-1]"})


@dataclass(frozen=True)
class BotRecipient(Recipient):
    max_deliveries = 10  # An album has no more, and each may need several writes.
    bot: Bot
    install: Install

    @classmethod
    def find(cls, tx: Transaction, job: Delivery | Closer) -> Self | None:
        install = tx.store.get(Install.at(job.install))
        if install is None or (bot := tx.store.get(Bot.at(install.user, job.trigger_id))) is None:
            return None
        return cls(live=True, window=kind_of(bot.kind).window, rules=BY_THREAD, bot=bot, install=install)

    def prepare(
        self, store: Store, access: BotAccess, payloads: Sequence[Payload], group: str | None
    ) -> Callable[[Transaction], None]:
        bot, steps, said = self.bot, list[Step](), list[BotMessage]()
        messages = [BotMessage.model_validate_json(text_of(store, payload) or "") for payload in payloads]
        thread = find_thread(store, bot, dict.fromkeys(key for each in messages for key in each.threads))
        for message in messages:
            thread = None if message.anew else thread
            if message.pressed:
                service = access.service(bot)
                with if_possible("acknowledge a press"):
                    service.acknowledge(message)
                steps.append(partial(press, bot, access.public_url, message, service.mention(message)))
            elif code := LINK_CODE.search(message.text):
                steps.append(partial(_link, bot, message, code[0]))
            elif bot.may_talk(message.sender, message.address.chat):
                said.append(message)
        if said and (thread or any(message.addressed for message in said)):
            may_retry = store.clock.now() < payloads[0].received_at + RETRY_DOWNLOADS_FOR
            steps.append(self._turn(store, access.service(bot), thread, said, may_retry))

        def take(tx: Transaction) -> None:
            for step in steps:
                step(tx)

        return take

    def _turn(
        self,
        store: Store,
        service: BotKind,
        thread: BotThread | None,
        said: Sequence[BotMessage],
        may_retry: bool,
    ) -> Step:
        bot, first, last = self.bot, said[0], said[-1]
        conversation_id = thread.conversation_id if thread else None
        # A message that joins a turn stays bare, so that "stop" and an answer are recognised.
        joins = conversation_id is not None and store.get(Lane.at(conversation_id)) is not None
        attachments, missing = _download(store, service, said, may_retry)
        typed = "\n\n".join(filter(None, (message.text for message in said)))[:MAX_MESSAGE_CHARACTERS]
        outside = {
            "what others wrote in the thread": "" if joins else _earlier(service, bot, thread, first),
            "quoted in the message": "\n\n".join(message.quoted for message in said).strip(),
            "attachments that could not be fetched": "\n".join(missing),
        }
        fenced = [fence(source, text[-OUTSIDE_CHARACTERS:]) for source, text in outside.items() if text]
        marks = USERS_FILE if attachments else UNMARKED
        if not all(bot.may_approve(message.sender) for message in said):  # They may talk, but not vouch.
            marks |= Marks(outside=(f"another person in {service.title}",))
        if not joins:
            with if_possible("show that it works"):
                if service.typing_seconds:
                    service.show_typing(last.address)
                service.show_working(last.address, last.id, working=True)
        files, images = save_uploads(store, attachments, conversation_id)
        new = NewRun(
            id=store.new_id("run"),
            install=self.install,
            text="\n\n".join(filter(None, [*fenced, typed]))
            or ("" if files else "(A mention with no text.)"),
            title=typed or ", ".join(attachments) or bot.label,
            marks=marks | Marks.of(READS_PRIVATE, f"a {service.title} thread") if fenced else marks,
            conversation_id=conversation_id,
            files=files,
            images=images,
            cause={
                "bot": bot.id,
                "sender": last.sender,
                "said_by": f"{bot.kind}:{last.sender}",
                **({} if joins else {"message": last.id}),
            },
            steer=True,
        )

        def start(tx: Transaction) -> None:
            questions = answerable(thread and tx.get(thread.ref), last)
            run = start_run(tx, replace(new, questions=questions))
            here = load_thread(tx, bot, run.conversation_id, last.address).but(address=last.address)
            if not joins:
                here = here.but(read_until=last.id, questions=here.questions or ())
            save_thread(tx, here, last.threads)
            if service.typing_seconds and not run.finished:
                typing = Typing(run_id=run.id, user=bot.user, bot=bot.id, address=last.address)
                tx.plan(typing, tx.now + service.typing_seconds)
            if latest := tx.get(bot.ref):
                save_bot(tx, latest.but(heard_at=tx.now))

        return start


def _link(bot: Bot, message: BotMessage, code: str, tx: Transaction) -> None:
    """A wrong code gets an answer only from those who may talk, so that a stranger still costs nothing."""
    latest = tx.get(bot.ref)
    if latest and latest.link_digest == digest_of(code) and tx.now < latest.link_until:
        save_bot(tx, latest.but(installer=message.sender, link_digest=None, link_until=0))
        post(
            tx,
            bot,
            Outgoing(address=message.address, text="Linked. You can talk to me, and approve my calls."),
        )
    elif bot.may_talk(message.sender, message.address.chat):
        post(tx, bot, Outgoing(address=message.address, text="That code is used up, or has expired."))


def _earlier(service: BotKind, bot: Bot, thread: BotThread | None, message: BotMessage) -> str:
    """In a thread that has had a turn, those who may talk have been heard already."""
    after = thread.read_until if thread else None
    with if_possible("read a thread"):
        return "\n".join(
            f"{sender}: {text}"
            for sender, text in service.earlier(message, after)
            if not (after and bot.may_talk(sender, message.address.chat))
        )
    return ""


def _download(
    store: Store, service: BotKind, said: Sequence[BotMessage], may_retry: bool
) -> tuple[dict[str, bytes], list[str]]:
    """The files by name, and a line for each that is left out."""
    files, missing, until = dict[str, bytes](), list[str](), store.clock.now() + DOWNLOAD_SECONDS
    for number, file in enumerate((file for message in said for file in message.files), 1):
        if number > MAX_ATTACHMENTS or store.clock.now() > until:
            missing.append(f"{file.name}: the message has more files than a turn can take.")
            continue
        try:
            files[f"{number}-{file.name}" if file.name in files else file.name] = service.download(
                file, MAX_FILE_BYTES
            )
        except WakefulError as error:
            if may_retry and (
                isinstance(error, Unavailable) or (isinstance(error, Undelivered) and error.temporary)
            ):
                raise NotYet(RETRY_DOWNLOADS_EVERY) from None
            missing.append(f"{file.name}: {error.message}")
    return files, missing
