"""Accounts, and the secrets that sign in to them."""

from typing import Literal

from wakeful.store.record import Expiring, Record, Ref, Span

# A `code` is good for one sign-in, a `session` is a browser's, and a `visit` opens only a visitor's routes.
TokenKind = Literal["token", "session", "code", "visit"]


class User(Record):
    id: str
    handle: str
    timezone: str = "UTC"
    owner: bool = False
    allowance: int | None = None  # Credits a month, each one US cent. None is no limit.
    created_at: float = 0
    invited: bool = False  # Until the first sign-in.
    timezone_known: bool = True

    @staticmethod
    def at(user_id: str) -> Ref["User"]:
        return Ref(User, f"user#{user_id}", "user")

    @property
    def ref(self) -> Ref["User"]:
        return self.at(self.id)


class Handle(Record):
    """Keeps a handle to one user, and lists the users. A visitor has none."""

    handle: str
    user: str

    @staticmethod
    def every() -> Span["Handle"]:
        return Span(Handle, "handles", "handle#")

    @property
    def ref(self) -> Ref["Handle"]:
        return self.every().at(self.handle)


class Ownership(Record):
    user: str

    @staticmethod
    def at() -> Ref["Ownership"]:
        return Ref(Ownership, "handles", "owner")

    @property
    def ref(self) -> Ref["Ownership"]:
        return self.at()


class Token(Expiring):
    """A token's entry in its user's list. The secret itself is never stored."""

    id: str
    user: str
    kind: TokenKind
    name: str
    digest: str
    created_at: float

    @staticmethod
    def of(user: str) -> Span["Token"]:
        return Span(Token, f"user#{user}", "token#")

    @property
    def ref(self) -> Ref["Token"]:
        return self.of(self.user).at(self.id)


class Bearer(Expiring):
    """Finds a token by the digest of its secret."""

    digest: str
    user: str
    token: str
    kind: TokenKind

    @staticmethod
    def at(digest: str) -> Ref["Bearer"]:
        return Ref(Bearer, f"bearer#{digest}", "bearer")

    @property
    def ref(self) -> Ref["Bearer"]:
        return self.at(self.digest)
