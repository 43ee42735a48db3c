"""Which question a typed message answers.

Each card is posted by its own job, so cards can arrive late, in any order, or never. What counts is
therefore what the thread shows, and not the order in which the agent asked.
"""

from wakeful.bots.kind import BotMessage, SentMessage
from wakeful.store.bots import Bot, BotThread, PostedQuestion
from wakeful.store.reader import Reader
from wakeful.store.runs import OpenQuestion


def with_question(store: Reader, bot: Bot, thread: BotThread, id: str, sent: SentMessage) -> BotThread:
    """Adds a card that was just sent, and leaves out each that is not an open question."""
    if thread.questions is None:  # A list that began now would lack the cards that are there already.
        return thread
    new = PostedQuestion(id=id, threads=tuple(sent.threads), position=sent.position)
    still_open = (q for q in (*thread.questions, new) if store.get(OpenQuestion.at(bot.user, q.id)))
    return thread.but(questions=tuple(sorted(still_open, key=lambda question: question.position)))


def answerable(thread: BotThread | None, message: BotMessage) -> list[str] | None:
    """The ids of the questions above a message, with those that it replies to first. None without a list."""
    if thread is None or thread.questions is None:
        return None
    above = [q for q in thread.questions if message.position is None or q.position < message.position]
    meant = (question for name in message.threads for question in above if name in question.threads)
    return [question.id for question in (*meant, *above)]
