from wakeful.triggers.webhook.signatures import Scheme


class Attio(Scheme):
    title = "Attio"
    signature_header = "Attio-Signature"

    def expected(self, body: bytes) -> str:
        return self.sha256(body).hex()
