"""The credential of one call. It is looked up behind the gate, so disconnecting stops the very next call."""

from wakeful.errors import Forbidden, Refused, WakefulError
from wakeful.net import Net
from wakeful.store.connections import Connection
from wakeful.store.transaction import Transaction
from wakeful.tools.services.api import Credential
from wakeful.tools.services.connections.keyring import Keyring
from wakeful.tools.services.connections.oauth import TIMEOUT, Withdrawn, ask_for_tokens
from wakeful.tools.services.provider import Provider, Tokens

EARLY = 60  # Seconds before its end that a token is renewed.
LEASE = 2 * TIMEOUT + 20  # Longer than a renewal can take.
POLL = 0.1


class PublishersKey(Credential):
    def __init__(self, keyring: Keyring, provider: Provider) -> None:
        super().__init__()
        self._keyring, self._provider = keyring, provider
        self.remedy = keyring.remedy("set_key", provider)

    def secret(self) -> str:
        if self._secret is None:
            if (key := self._keyring.key(self._provider)) is None:
                raise Refused(f"{self._provider.title} has no key for {self._provider.origin}.", self.remedy)
            self._used.add(key)
            self._secret = key
        return self._secret


class OwnAccount(Credential):
    def __init__(self, keyring: Keyring, net: Net, provider: Provider, user: str | None, grant: str) -> None:
        """`user` is None for a visitor."""
        super().__init__()
        self._keyring, self._net, self._provider = keyring, net, provider
        self._user, self._grant = user, grant
        self._clock, self._version, self._renewable = keyring.store.clock, "", False
        self.remedy = keyring.remedy("connect", provider)

    def secret(self) -> str | None:
        if self._secret is None:
            connection = self._find()
            self._use(connection)
            if connection.valid_until and connection.valid_until - EARLY <= self._clock.now():
                try:
                    self.renew()
                except Refused:
                    if connection.valid_until <= self._clock.now():
                        raise
        return self._secret

    def renew(self) -> bool:
        """A refresh token may work only once, so one caller spends it and the others wait for that."""
        stale, me = self._version, self._keyring.store.new_token()
        patience = self._clock.now() + LEASE + 1
        while (connection := self._find()).version == stale:
            expired = connection.valid_until and connection.valid_until <= self._clock.now()
            if not (self._renewable or expired):
                return False  # One rejection does not prove that a lasting token is dead.
            if connection.renewer == me:
                self._refresh(connection)
            elif connection.renewing_until <= self._clock.now():
                taken = connection.but(renewer=me, renewing_until=self._clock.now() + LEASE)
                self._replace(connection, taken)
            elif self._clock.now() < patience:
                self._clock.sleep(POLL)
            else:
                raise Refused(
                    f"The connection to {self._provider.title} is being renewed. Try again shortly."
                )
        self._use(connection)
        return True

    def _find(self) -> Connection:
        title = self._provider.title
        if self._user is None:
            raise Forbidden(
                f"{title} works in a person's own account, so a visitor must install this agent first."
            )
        found = self._keyring.connection(self._user, self._provider.name)
        if found is None:
            problem = f"{title} is not connected."
        elif found.lapsed:
            problem = f"The connection to {title} has expired or was withdrawn."
        elif not found.is_for(self._provider.api_url):
            problem = f"{title} was connected for {found.api_origin}, and is now at {self._provider.origin}."
        elif not found.serves(self._grant):
            problem = f"The connection to {title} does not allow {self._grant}."
        else:
            return found
        raise Withdrawn(problem, self.remedy)

    def _use(self, connection: Connection) -> None:
        tokens = self._keyring.tokens(connection)
        self._used.update(filter(None, (tokens.access, tokens.refresh)))
        self._secret, self._version, self._renewable = tokens.access, connection.version, bool(tokens.refresh)

    def _refresh(self, held: Connection) -> None:
        provider, released = self._provider, held.but(renewer=None, renewing_until=0)
        try:
            refresh, client = self._keyring.tokens(held).refresh, self._keyring.client(provider)
            if refresh is None:
                raise Withdrawn
            if client is None or held.token_origin != provider.token_origin:
                raise Refused(f"The OAuth application of {provider.title} has changed.", self.remedy)
            form = {"grant_type": "refresh_token", "refresh_token": refresh}
            issued = ask_for_tokens(self._net, provider, client, form)
        except Withdrawn:
            return self._replace(held, released.but(lapsed=True))
        except WakefulError:
            self._replace(held, released)
            raise
        tokens = Tokens(access=issued.tokens.access, refresh=issued.tokens.refresh or refresh)
        valid_until = issued.seconds and self._clock.now() + issued.seconds
        renewed = self._keyring.holding(released.but(valid_until=valid_until), tokens)

        def change(tx: Transaction) -> None:
            # These are the only live tokens even if the lease was lost. But a disconnection meanwhile stands.
            if (now := tx.get(held.ref)) and now.version == held.version:
                tx.put(renewed)

        return self._keyring.store.transact(change)

    def _replace(self, old: Connection, new: Connection) -> None:
        self._keyring.store.transact(lambda tx: tx.put(new) if tx.get(old.ref) == old else None)


def credential_for(
    keyring: Keyring, net: Net, provider: Provider, user: str | None, grant: str
) -> Credential:
    if provider.auth.type == "connector":
        return OwnAccount(keyring, net, provider, user, grant)
    return PublishersKey(keyring, provider) if provider.auth.type == "key" else Credential()
