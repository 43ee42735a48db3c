"""The signature schemes that a webhook can verify. They are listed here because `Endpoint` stores one."""

from typing import TYPE_CHECKING, Literal

SCHEME_CLASSES = {
    "github": "wakeful.triggers.webhook.schemes.github:GitHub",
    "stripe": "wakeful.triggers.webhook.schemes.stripe:Stripe",
    "slack": "wakeful.triggers.webhook.schemes.slack:Slack",
    "attio": "wakeful.triggers.webhook.schemes.attio:Attio",
    "standard": "wakeful.triggers.webhook.schemes.standard:StandardWebhooks",
}

if TYPE_CHECKING:
    SchemeName = str
else:
    SchemeName = Literal[*SCHEME_CLASSES]
