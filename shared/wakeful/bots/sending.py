"""Sending a bot's posts. They are retried as notifications are, and so arrive at least once."""

from wakeful.bots.access import BotAccess, if_possible
from wakeful.bots.cards import card_of, find_waiting, remember_card
from wakeful.bots.posting import as_markdown
from wakeful.bots.questions import with_question
from wakeful.bots.threads import load_thread, save_thread
from wakeful.engine.signals import first_of_chain
from wakeful.notify.files import linked_files
from wakeful.notify.inbox import link_of
from wakeful.notify.sending import PartSent, send_part
from wakeful.store.bots import Bot, BotThread, ChatAddress, Outgoing, Post, PostedCard
from wakeful.store.due import Claim
from wakeful.store.notifications import Notification
from wakeful.store.runs import Run
from wakeful.store.store import Store
from wakeful.store.transaction import Transaction

INSTALLER = "me"  # As a bot's `notify`: a direct message to the installer.


def send_post(store: Store, access: BotAccess, claim: Claim[Post]) -> None:
    job = claim.job
    bot = store.get(Bot.at(job.user, job.channel))
    content = (job.content or _notification(store, access.public_url, bot, job.notification)) if bot else None
    if bot and content and content.asks:
        waiting = find_waiting(store.get, bot.user, content.asks, store.clock.now())
        card = waiting and card_of(waiting, bot, access.public_url)
        content = content.model_copy(update={"card": card}) if card else None
    if bot is None or content is None:
        return store.transact(lambda tx: tx.finish(claim))
    return send_part(store, claim, job.created_at, content.run_id, lambda _: _send(access, bot, job, content))


def _send(access: BotAccess, bot: Bot, job: Post, content: Outgoing) -> PartSent:
    service, link = access.service(bot), f"{access.public_url}/runs/{content.run_id}"
    left = service.parts(content.model_copy(update={"link": link}))[job.part :]
    sent = service.send(left[0], f"{job.notification}-{job.part}") if left else None
    if job.answers and not left[1:]:
        with if_possible("end its sign of work"):
            service.show_working(content.address, job.answers, working=False)
    if sent is None:  # An empty reply has no parts.
        return PartSent()

    def remember(tx: Transaction) -> None:
        if content.conversation_id:
            thread = load_thread(tx, bot, content.conversation_id, sent.address)
            if content.asks:
                thread = with_question(tx.store, bot, thread, content.asks, sent)
            save_thread(tx, thread, sent.threads)
        if content.asks and content.card and sent.id:
            posted = PostedCard(bot=bot.id, address=sent.address, message=sent.id, card=content.card)
            remember_card(tx, bot.user, content.asks, posted)

    # The other parts follow in the thread that this part may have begun.
    rest = job.but(content=content.model_copy(update={"address": sent.address}))
    return PartSent(rest if left[1:] else None, remember)


def _notification(store: Store, public_url: str, bot: Bot, note_id: str) -> Outgoing | None:
    """None if the bot has no place for the notification."""
    chat = bot.installer if bot.notify == INSTALLER else bot.notify
    if chat is None or (note := store.get(Notification.at(bot.user, note_id))) is None:
        return None
    content = Outgoing(address=ChatAddress(chat=chat), run_id=note.run_id)
    run = store.get(Run.at(note.run_id)) if note.run_id else None
    first = run and first_of_chain(store, run)
    if first and "bot" in first.cause:  # Its own thread is told.
        return None
    if first and first.unattended:  # A chat in the console is not for the bot's people to carry on.
        thread = store.get(BotThread.at(bot.id, first.conversation_id))
        address = thread.address if thread else content.address
        content = content.model_copy(update={"conversation_id": first.conversation_id, "address": address})
    if waiting_id := note.approval or note.question:
        return content.model_copy(update={"asks": waiting_id})
    reply = run.reply if run and note.topic == "reply" else None
    text = f"{reply or as_markdown(note.text)}\n\n[Open in Wakeful]({link_of(note, public_url)})"
    return content.model_copy(update={"text": text, "files": linked_files(store, run, text) if run else ()})
