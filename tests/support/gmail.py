"""A stand-in for Gmail: `Gmail(site)`, then `.receive(...)`. `.sent` and `.drafts` hold parsed mail."""

import json
from base64 import urlsafe_b64decode, urlsafe_b64encode
from email import message_from_bytes, policy

from tests.support.site import Page
from tests.support.stand_in import StandIn, on

ME = "/gmail/v1/users/me"


def encoded(content):
    return urlsafe_b64encode(content).decode().rstrip("=")


class Gmail(StandIn):
    name = "gmail"

    def __init__(self, site):
        super().__init__(site)
        self.labels = {"INBOX": "INBOX", "UNREAD": "UNREAD", "Label_1": "Receipts", "Label_2": "Private"}
        self.messages, self.attachments, self.sent, self.drafts = {}, {}, [], []

    def receive(self, subject, body, labels=("INBOX",), thread=None, kind="text/plain", files=(), **headers):
        id = f"m{len(self.messages) + 1}"
        content = body if isinstance(body, bytes) else body.encode()
        about = [{"name": "Content-Type", "value": kind}]
        parts = [{"mimeType": kind.partition(";")[0], "headers": about, "body": {"data": encoded(content)}}]
        for name, data in dict(files).items():
            self.attachments[key := f"a{len(self.attachments)}"] = data
            parts.append({"mimeType": "text/csv", "filename": name, "body": {"attachmentId": key}})
        usual = {
            "From": "Shop <shop@example.com>",
            "To": "ada@example.com",
            "Message-ID": f"<{id}@example.com>",
        }
        fields = [{"name": k, "value": v} for k, v in {**usual, "Subject": subject, **headers}.items()]
        self.messages[id] = {
            "id": id,
            "threadId": thread or id,
            "labelIds": list(labels),
            "snippet": "It&#39;s here",
            "internalDate": "1799053200000",
            "payload": {"mimeType": "multipart/mixed", "headers": fields, "parts": parts},
        }
        return id

    def unauthorized(self):
        return Page({"error": {"code": 401, "message": "Invalid Credentials"}}, 401)

    def revoke(self, request):
        if request.path.endswith("/revoke"):
            self.tokens.clear()
            self.refresh_tokens.clear()
            return {}
        return None

    @on("GET", ME + "/profile")
    def profile(self, request):
        return {"emailAddress": "ada@example.com"}

    @on("GET", ME + "/labels")
    def all_labels(self, request):
        return {"labels": [{"id": id, "name": name} for id, name in self.labels.items()]}

    @on("GET", ME + "/messages")
    def search(self, request):
        label, start = request.query.get("labelIds"), int(request.query.get("pageToken", 0))
        found = [{"id": id} for id, m in self.messages.items() if label in (None, *m["labelIds"])]
        end = start + int(request.query["maxResults"])
        more = {"nextPageToken": str(end)} if end < len(found) else {}
        return {"messages": found[start:end], **more} if found else {"resultSizeEstimate": 0}

    @on("GET", ME + "/messages/([^/]+)")
    def message(self, request, id):
        return self.messages.get(id) or self.missing()

    @on("GET", ME + "/messages/[^/]+/attachments/([^/]+)")
    def attachment(self, request, id):
        return {"data": encoded(self.attachments[id])}

    @on("GET", ME + "/threads/([^/]+)")
    def thread(self, request, id):
        return {"id": id, "messages": [m for m in self.messages.values() if m["threadId"] == id]}

    @on("POST", ME + "/messages/send")
    def send(self, request):
        if len(request.body) > 2**20:
            return Page({"error": {"message": "Request payload size exceeds the limit: 1048576 bytes."}}, 400)
        self.sent.append(_parsed(request.json()))
        return {"id": "sent1"}

    @on("POST", ME + "/messages/batchModify")
    def modify(self, request):
        change = request.json()
        for message in filter(None, map(self.messages.get, change["ids"])):
            labels = dict.fromkeys([*message["labelIds"], *change["addLabelIds"]])
            message["labelIds"] = [id for id in labels if id not in change["removeLabelIds"]]
        return Page(b"", 204)

    @on("POST", ME + "/labels")
    def create_label(self, request):
        self.labels[id := f"Label_{len(self.labels)}"] = request.json()["name"]
        return {"id": id, "name": self.labels[id]}

    @on("POST", ME + "/drafts")
    def draft(self, request):
        self.drafts.append(_parsed(request.json()["message"]))
        return {"id": "draft1"}

    @on("POST", f"/upload{ME}/(messages/send|drafts)")
    def upload(self, request, where):
        assert request.query == {"uploadType": "multipart"}
        head = f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode()
        about, media = message_from_bytes(head + request.body, policy=policy.default).iter_parts()
        fields, mail = json.loads(about.get_content()), media.get_content()
        mail.thread = (fields["message"] if where == "drafts" else fields).get("threadId")
        (self.drafts if where == "drafts" else self.sent).append(mail)
        return {"id": "uploaded1"}


def _parsed(message):
    mail = message_from_bytes(urlsafe_b64decode(message["raw"]), policy=policy.default)
    mail.thread = message.get("threadId")
    return mail
