from wakeful.triggers.webhook.signatures import Scheme


class GitHub(Scheme):
    title = "GitHub"
    signature_header = "X-Hub-Signature-256"

    def expected(self, body: bytes) -> str:
        return f"sha256={self.sha256(body).hex()}"
