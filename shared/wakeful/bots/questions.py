"""Which question a typed message answers.

Each card is posted by its own job, so cards can arrive late, in any order, or never. What counts is
therefore what the thread shows, and not the order in which the agent asked.
"""

from collections.abc import Sequence

from wakeful.bots.kind import SentMessage
from wakeful.store.bots import Bot, BotThread, PostedQuestion
from wakeful.store.reader import Reader
from wakeful.store.runs import OpenQuestion


def with_question(store: Reader, bot: Bot, thread: BotThread, id: str, sent: SentMessage) -> BotThread:
    """Adds a card that was just sent, and leaves out each that is not an open question."""
    new = PostedQuestion(id=id, threads=tuple(sent.threads), position=sent.position)
    still_open = (q for q in (*(thread.questions or ()), new) if store.get(OpenQuestion.at(bot.user, q.id)))
    return thread.but(questions=tuple(sorted(still_open, key=lambda question: question.position)))


def answerable(thread: BotThread | None, replied_to: Sequence[str]) -> list[str] | None:
    """The ids of the questions that a message replies to, then the others. None if the thread has no list."""
    if thread is None or thread.questions is None:
        return None
    meant = (question for name in replied_to for question in thread.questions if name in question.threads)
    return [question.id for question in (*meant, *thread.questions)]
