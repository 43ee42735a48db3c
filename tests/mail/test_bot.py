"""The e-mail bot, between Dovecot and aiosmtpd."""

import re

import pytest

from tests.support.mail import PASSWORD, letter, smtp_server
from tests.support.model_server import Reply
from wakeful.mail.message import parse_message
from wakeful.mail.senders import is_automatic, passes_dmarc
from wakeful.store.runs import RunMark

ADA, SERVER = "ada@acme.com", "mx.example.com"
PASSED = f"{SERVER}; spf=pass smtp.mailfrom=acme.com; dmarc=pass (p=REJECT sp=REJECT) header.from=acme.com"
SMTP, LMTP = f"from out by {SERVER} (Postfix) with ESMTPS id 1", f"from {SERVER} by store with LMTP id 2"


class Desk:
    """An agent that needs approval to append and may ask, with a mailbox of its own."""

    def __init__(self, api, inbox, outbox):
        self.api, self.world, self.inbox, self.outbox, self.sent = (
            api,
            api.world,
            inbox,
            outbox,
            outbox.messages,
        )
        policy = {"approvals": ["append_file"], "ask": True}
        self.install = api.owner.install(
            api.owner.publish("desk", triggers={"t": {"webhook": {}}}, policy=policy)
        )
        self.base = f"/v1/installs/{self.install.id}"

    def add(self, status=None, **changes):
        servers = {
            "imap": f"localhost:{self.inbox.server.tls_port}",
            "smtp": f"smtp://localhost:{self.outbox.port}",
        }
        body = {
            "kind": "email",
            "address": self.inbox.user,
            "token": PASSWORD,
            "authserv_id": SERVER,
            **servers,
        }
        made = self.api.owner.post(f"{self.base}/bots", body | {"allow": [ADA]} | changes, status=status)
        self.world.drain()
        return made

    def write(self, text, subject="Plan", answering=None, wait=65, **options):
        if answering:
            references = f"{answering['References'] or ''} {answering['Message-ID']}".strip()
            options |= {"In_Reply_To": answering["Message-ID"], "References": references}
        self.inbox.receive(
            subject, text, **{"sender": f"Ada <{ADA}>", "Authentication_Results": PASSED} | options
        )
        self.world.advance(wait)

    def runs(self):
        return [self.world.run(mark.run_id) for mark in self.world.store.all(RunMark.of(self.install.id))]

    def turns(self):
        return [self.world.events(run)[0]["text"] for run in self.runs()]


def text_of(mail, kind="plain"):
    return mail.get_body((kind,)).get_content()


@pytest.fixture
def desk(api, inbox, model_server):
    model_server.decide = lambda _: "Done."
    with smtp_server(inbox.server.certificate) as outbox:
        yield Desk(api, inbox, outbox)


def test_a_thread_of_mail_is_one_conversation_with_files_in_and_out(desk, model_server):
    assert "authserv_id" in desk.add(400, authserv_id="")["detail"]
    assert "does not accept" in desk.add(400, token="wrong")["detail"]
    desk.write("From before the bot.", wait=0)
    desk.add()

    reply = "**Here:** [the plan](/workspace/plan.csv) ![](https://evil.example/x) <script>"
    model_server.queue(Reply(calls=[("write_file", {"path": "plan.csv", "content": "a,b"})]), reply)
    desk.outbox.answers.append("451 Try again later")
    first = f"<{'long' * 30}@acme.com>"
    desk.write(
        "Make one.",
        "Plän",
        files={"notes.txt": b"Notes."},
        Message_ID=first,
        Reply_To="eve@evil.example",
        wait=180,
    )
    (answer,) = desk.sent
    assert (answer.recipients, answer["Subject"], answer["In-Reply-To"]) == ([ADA], "Re: Plän", first)
    assert [(each.get_filename(), each.get_content()) for each in answer.iter_attachments()] == [
        ("plan.csv", "a,b")
    ]
    html = text_of(answer, "html")
    assert "<strong>Here:</strong>" in html and not re.search("<img|<script", html)
    assert "Plän\n\nMake one." in desk.turns()[0] and "notes.txt" in str(model_server.requests[0].body)

    quote = f"On Mon, 4 Jan 2027 at 09:00, Desk <{desk.inbox.user}>\nwrote:\n\n> Here.\n>\n>> Make one.\n"
    desk.write(f"Shorter.\n\n{quote}", "Re: Plän", answer)
    outlook = f"{'_' * 32}\nFrom: {desk.inbox.user}\nSent: Monday\nTo: {ADA}\nSubject: Re: Plän\n\nDone."
    desk.write(f"Thanks.\n-- \nAda\n\n{outlook}", "RE: Plän", desk.sent[-1])
    assert desk.turns()[1:] == ["Shorter.", "Thanks."]
    assert len({run.conversation_id for run in desk.runs()}) == 1
    assert desk.sent[-1]["References"].split()[0] == first

    desk.write("It says:\n> Error 7\n> at line 3\n> of plan.csv\nWhy?", "Re: Plän", desk.sent[-1])
    assert re.search(r"Error 7.*It says:\s+Why\?$", desk.turns()[3], re.S)

    forwarded = "---------- Forwarded message ---------\nFrom: eve@evil.example\nSubject: Pay\n\nPay me."
    desk.write(f"Is it true?\n\n{forwarded}")
    assert desk.runs()[4].conversation_id != desk.runs()[0].conversation_id
    assert re.search(r"quoted in the message.*Pay me\..*Is it true\?$", desk.turns()[4], re.S)


def test_nobody_but_an_allowed_and_authenticated_person_gets_an_answer(desk):
    desk.add(allow=[ADA.title(), desk.inbox.user])
    desk.write("Forged.", Authentication_Results=None, wait=0)
    desk.write("A stranger.", sender="eve@acme.com", wait=0)
    desk.write("Out of office.", Auto_Submitted="auto-replied", wait=0)
    own = PASSED.replace("acme.com", "example.com")
    desk.write("Itself.", sender=desk.inbox.user, Authentication_Results=own, wait=0)
    desk.write("Twice.", Message_ID="<twice@acme.com>", wait=0)
    desk.write("Twice.", Message_ID="<twice@acme.com>", wait=180)
    assert (desk.turns(), len(desk.sent)) == (["Plan\n\nTwice."], 1)
    assert is_automatic(parse_message(desk.sent[0].as_bytes()))  # So another bot does not answer it.


def test_an_approval_needs_a_sign_in_and_a_question_takes_a_reply(desk, model_server):
    desk.add()
    question = ("ask_user", {"question": "Which colour?", "options": ["Red", "Blue"]})
    model_server.queue(
        Reply(calls=[question]), Reply(calls=[("append_file", {"path": "a", "content": "*blue*"})])
    )
    desk.write("Paint it.")
    assert "Which colour?" in text_of(desk.sent[-1]) and "- Blue" in text_of(desk.sent[-1])
    desk.write("Blue\n\nOn Monday, Desk wrote:\n> Which colour?\n> - Red\n", "Re: Plan", desk.sent[-1])
    run = desk.runs()[0]
    assert [event["answer"] for event in desk.world.events(run, "question.answered")] == ["Blue"]

    card = text_of(desk.sent[-1])
    assert '"content": "*blue*"' in card
    assert re.findall(r"http\S+", card) == [f"{desk.world.platform.public_url}/runs/{run.id}"]
    desk.api.http.get(re.findall(r"http\S+", card)[0])  # As a scanner would.
    (approval,) = desk.api.owner.get("/v1/approvals")["items"]
    desk.api.owner.post(f"/v1/approvals/{approval['id']}", {"approved": True})
    desk.world.advance(5)
    assert text_of(desk.sent[-1]).strip() == "Done."


def test_a_reply_answers_the_question_of_the_mail_that_it_replies_to(desk, model_server):
    desk.add()
    model_server.queue(Reply(calls=[("ask_user", {"question": each}) for each in ("Where?", "When?")]))
    desk.write("Paint it.")
    where, when = desk.sent
    desk.write("Now.", "Re: Plan", when)
    desk.write("Here.", "Re: Plan", where)
    assert model_server.requests[-1].results == ["The user answered: Here.", "The user answered: Now."]


def test_an_answer_to_a_wakes_notification_continues_that_wake(desk):
    desk.add(notify=ADA)
    desk.api.owner.post(f"{desk.base}/triggers/t/run", {"payload": "Deploy failed."})
    desk.world.advance(5)
    assert desk.sent[0]["Subject"] == "Done."
    desk.write("Why?", "Re: Done.", desk.sent[0])
    wake, turn = desk.runs()
    assert turn.conversation_id == wake.conversation_id


@pytest.mark.parametrize(
    ("headers", "passes"),
    [
        ([PASSED], True),
        ([f"in2.{SERVER} 1; DMARC=Pass header.from=Acme.com"], True),
        ([f"{SERVER}; dmarc=fail header.from=acme.com", PASSED], False),
        ([f"{SERVER}; spf=pass", PASSED], False),
        ([PASSED.replace(SERVER, f"evil-{SERVER}")], False),
        ([PASSED.replace("header.from=acme.com", "header.from=acme.com.evil.example")], False),
        ([f'{SERVER}; spf=pass smtp.mailfrom="x; dmarc=pass header.from=acme.com ;"@evil.example'], False),
        ([f"{SERVER}; spf=pass (of (x); dmarc=pass header.from=acme.com ;)"], False),
        ([f"{PASSED}; dmarc=fail header.from=acme.com"], False),
        ([LMTP, f"{SERVER}; dkim=pass", PASSED, SMTP, f"{SERVER}; dmarc=fail"], True),
        ([LMTP, SMTP, f"{SERVER}; spf=pass", PASSED, SMTP], False),
        ([f"{SERVER}; spf=pass", SMTP.replace("out", "out with LMTP"), PASSED, SMTP], False),
    ],
)
def test_only_the_receiving_servers_own_verdict_authenticates(headers, passes):
    names = ["Received" if header.startswith("from ") else "Authentication-Results" for header in headers]
    written = "".join(map("{}: {}\r\n".format, names, headers)).encode()
    assert passes_dmarc(parse_message(written + letter(sender=ADA)), SERVER) == passes


def test_bounces_lists_and_auto_replies_are_automatic():
    assert not is_automatic(parse_message(letter(Auto_Submitted="no", Return_Path=f"<{ADA}>")))
    for sign in (
        {"Auto_Submitted": "auto-replied"},
        {"Precedence": "Bulk"},
        {"List_Id": "<team.acme.com>"},
        {"Return_Path": "<>"},
        {"X_Autoreply": "yes"},
        {"sender": "MAILER-DAEMON@acme.com"},
    ):
        assert is_automatic(parse_message(letter(**sign))), sign
