// The accounts that your agents act in.

import { api } from "../../api.js";
import { h } from "../../dom.js";
import { avatar, badge, dotted, message, row, rows, section } from "../../parts/blocks.js";
import { connect, connectionAddress } from "../../parts/connect.js";
import { button, confirm, copyable, dialog } from "../../parts/controls.js";
import { refresh } from "../../router.js";
import { when } from "../../words.js";

export async function connections(user) {
  const about = "Only an agent that you installed with the matching tool can use one.";
  const all = await api.all("v1/connections");
  const buttons = user.owner && button("Set up OAuth", () => applications(all));
  return section("Accounts", { about, buttons }, rows(all.map(line)));
}

/** For the operator. A published connector's application is its publisher's to register. */
function applications(all) {
  const entry = ({ name, title, methods, callback_url }) => {
    const variable = `WAKEFUL_${name.toUpperCase()}_CLIENT`;
    return h(
      ".field",
      h("h3", title, " ", methods.includes("oauth") && badge("Set up", "good")),
      copyable(`Callback URL for ${title}`, callback_url),
      h("p.hint", message(`Set \`${variable}_ID\` and \`${variable}_SECRET\`.`)),
    );
  };
  const builtIn = all.filter(({ name, callback_url }) => callback_url && !name.startsWith("@"));
  const how =
    "To let people sign in instead of pasting a token, register an application with the provider, " +
    "and give it this callback URL.";
  dialog("OAuth applications", () => h(".form", h("p", how), builtIn.map(entry)));
}

function line({ name, title, status, account, connected_at, grants }) {
  const disconnect = () =>
    confirm(
      `Disconnect ${title}?`,
      "Agents that use it fail until you connect it again.",
      "Disconnect",
      () => api.delete(connectionAddress(name)),
      refresh,
    );
  const state = { connected: badge("Connected", "good"), lapsed: badge("Lapsed", "bad") }[status];
  return row({
    lead: avatar(title),
    title: [title, " ", state],
    about: state ? dotted(account, grants?.join(", "), `connected ${when(connected_at)}`) : "Not connected",
    end: [
      status === "connected" // Connecting again is how a connection gains a grant.
        ? button("Reconnect", () => connect(name), { look: "quiet", label: `Reconnect ${title}` })
        : button("Connect", () => connect(name), { label: `Connect ${title}` }),
      state && button("Disconnect", disconnect, { look: "quiet", label: `Disconnect ${title}` }),
    ],
  });
}
