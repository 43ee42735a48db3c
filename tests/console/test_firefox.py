"""The console's main paths again, in the system's Firefox, which Playwright drives over WebDriver BiDi."""

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.console.test_chat import test_a_reload_in_mid_turn_loses_nothing  # noqa: F401
from tests.console.test_journeys import (  # noqa: F401
    test_a_webhook_wakes_the_agent_and_the_notification_leads_to_its_run,
    test_an_agent_is_created_published_installed_and_updated,
)
from tests.console.test_unsaved_input import (
    test_a_dialog_opens_with_its_input_again_but_without_a_secret_address,  # noqa: F401
)
from tests.support.browser import PATIENCE, in_a_browser
from tests.support.programs import require

pytestmark = in_a_browser
# All but loopback is blocked twice: by a proxy that is not there, and by resolving every name to loopback.
OFFLINE = {
    "network.proxy.type": 1,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
    **{f"network.proxy.{scheme}_port": 9 for scheme in ("http", "ssl")},
    "network.proxy.allow_hijacking_localhost": False,
    "network.proxy.allow_bypass": False,
    "network.proxy.failover_direct": False,
    "network.dns.forceResolve": "127.0.0.1",
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "toolkit.telemetry.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
}


@pytest.fixture(scope="module")
def chromium():
    """Takes the place of the fixture from which every test gets its browser."""
    expect.set_options(timeout=PATIENCE)
    program = require("firefox-esr", "firefox")
    with sync_playwright() as playwright:
        yield playwright.firefox.launch(
            channel="moz-firefox", executable_path=program, firefox_user_prefs=OFFLINE
        )
