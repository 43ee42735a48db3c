"""`gmail.organize` and `slack.upload`."""

import pytest

from tests.support.model_server import calls
from tests.support.services import authorize, call_all
from tests.support.site import Page
from wakeful.sdk import Skills

ORGANIZE, UPLOAD = "gmail.organize", "slack.upload"
SCOPE = "https://www.googleapis.com/auth/gmail."


def labels_of(gmail):
    return [[gmail.labels[id] for id in message["labelIds"]] for message in gmail.messages.values()]


def test_mail_is_labelled_archived_and_marked(world, gmail, model_server):
    ids = [gmail.receive(subject, "", ("INBOX", "UNREAD")) for subject in "ab"]
    call_all(
        world,
        model_server,
        world.install(tools=[ORGANIZE]),
        ("gmail_create_label", {"label": "Paid"}),
        ("gmail_label_messages", {"ids": ids, "add": ["paid", "Receipts"]}),
        ("gmail_label_messages", {"ids": ids[:1], "remove": ["Receipts"]}),
        ("gmail_archive_messages", {"ids": ids[:1]}),
        ("gmail_mark_read", {"ids": ids}),
        ("gmail_mark_read", {"ids": ids[1:], "read": False}),
    )
    assert labels_of(gmail) == [["Paid"], ["INBOX", "Paid", "Receipts", "UNREAD"]]


def test_labelling_cannot_delete_or_stand_in_for_a_denied_function(world, gmail, model_server):
    gmail.labels |= {"TRASH": "TRASH", "SPAM": "SPAM"}
    id = gmail.receive("a", "", ("INBOX", "UNREAD"))
    changes = [{"add": ["trash"]}, {"add": ["SPAM"]}, {"remove": ["INBOX"]}, {"remove": ["unread"]}, {}]
    made = [("gmail_label_messages", {"ids": [id], **change}) for change in changes]
    made.append(("gmail_archive_messages", {"ids": [id, "gone"]}))
    answers = call_all(world, model_server, world.install(tools=[ORGANIZE]), *made)
    assert {answer.outcome for answer in answers} == {"failed"} and "'gone'" in answers[-1].text
    assert labels_of(gmail) == [["INBOX", "UNREAD"]]


def test_under_a_scope_only_allowed_messages_and_labels_change(world, gmail, model_server):
    receipt, private = (gmail.receive("a", "", ("INBOX", label)) for label in ("Label_1", "Label_2"))
    answers = call_all(
        world,
        model_server,
        world.install(tools=[ORGANIZE], policy={"scopes": {ORGANIZE: {"labels": ["receipts"]}}}),
        ("gmail_archive_messages", {"ids": [receipt, private]}),
        ("gmail_label_messages", {"ids": [private], "add": ["Receipts"]}),
        ("gmail_label_messages", {"ids": [receipt], "add": ["Private"]}),
        ("gmail_create_label", {"label": "Other"}),
        ("gmail_archive_messages", {"ids": [receipt]}),
    )
    assert [answer.outcome for answer in answers] == ["failed", "failed", "failed", "denied", "done"]
    assert labels_of(gmail) == [["Receipts"], ["INBOX", "Private"]]


def test_an_approval_names_the_mails_that_would_be_archived(world, gmail, model_server):
    ids = [gmail.receive(subject, "") for subject in ("Invoice", "Offer", "Hello", "Fourth")]
    model_server.queue(calls("gmail_archive_messages", ids=ids))
    run = world.chat(world.install(tools=[ORGANIZE], policy={"approvals": [ORGANIZE]}))
    [request] = world.events(run, "approval.requested")
    assert request["summary"] == "Archive 4 mails: Invoice; Offer; Hello; …"


def test_a_gmail_token_without_the_scope_says_how_to_get_it(world, gmail, call):
    agent, ids = world.install(tools=[ORGANIZE]), [gmail.receive("a", "")]
    gmail.faults.append(Page({"error": {"message": "Request had insufficient authentication scopes."}}, 403))
    pasted = call(agent, "gmail_mark_read", ids=ids).text
    assert f"{SCOPE}modify" in pasted and "`wakeful connect gmail`" in pasted


def test_a_slack_token_without_the_scope_says_how_to_get_it(world, slack, call):
    agent = world.install(tools=[UPLOAD])
    slack.faults.append({"ok": False, "error": "missing_scope"})
    pasted = call(agent, "slack_upload_file", channel="C0000000001", path="/agent/AGENT.md").text
    assert "files:write" in pasted and "`wakeful connect slack`" in pasted


def test_a_connection_from_before_the_grant_works_once_it_is_made_again(world, gmail, api, call):
    agent, ids = world.install(tools=[ORGANIZE]), [gmail.receive("a", "")]
    authorize(api, "gmail", grants=["gmail.read", "gmail.send"])
    refused = call(agent, "gmail_mark_read", ids=ids).text
    assert f"does not allow {ORGANIZE}" in refused and "`wakeful connect gmail`" in refused
    authorize(api, "gmail")
    assert f"{SCOPE}modify" in gmail.consents[-1]["scope"]
    assert call(agent, "gmail_mark_read", ids=ids).value == {"changed": ids}


def test_a_file_is_uploaded_within_the_scope_and_its_content_travels_without_the_token(
    world, slack, model_server
):
    *_, outside, empty, missing, done = call_all(
        world,
        model_server,
        world.install(tools=[UPLOAD], policy={"scopes": {UPLOAD: {"channels": ["general"]}}}),
        ("write_file", {"path": "out/Größe & more.csv", "content": "ä,b"}),
        ("write_file", {"path": "empty", "content": ""}),
        ("slack_upload_file", {"channel": "#board", "path": "out/Größe & more.csv"}),
        ("slack_upload_file", {"channel": "#general", "path": "empty"}),
        ("slack_upload_file", {"channel": "#general", "path": "missing"}),
        ("slack_upload_file", {"channel": "#general", "path": "out/Größe & more.csv"}),
    )
    assert outside.outcome == "denied" and "is empty" in empty.text and "no file" in missing.text
    assert done.value == {"channel": "C0000000001", "file_id": "F0000000001"}
    assert slack.shared == [("general", "Größe & more.csv", "ä,b".encode())]
    assert "Authorization" not in slack.uploads[0].headers


@pytest.mark.parametrize("fault", ["first step", "content", "another host"])
def test_an_upload_that_breaks_off_is_known_to_have_shared_nothing(world, slack, site, call, fault):
    if fault == "first step":
        slack.faults.append(Page(status=500))
    elif fault == "content":
        slack.upload_url = site.route("/full", Page(status=500))
    else:
        slack.upload_url = slack.upload_url.replace("127.0.0.1", "localhost")
    answer = call(
        world.install(tools=[UPLOAD]), "slack_upload_file", channel="C0000000001", path="/agent/AGENT.md"
    )
    assert answer.outcome == "failed" and slack.shared == slack.uploads == []


def test_the_sdk_gives_the_grants_only_when_asked():
    assert Skills.gmail(organize=True).grants == ("gmail.read", ORGANIZE)
    assert Skills.slack(channel="ops").grants == ("slack.read", "slack.write")
    assert Skills.slack(channel="ops", write=False, upload=True).grants == ("slack.read", UPLOAD)
