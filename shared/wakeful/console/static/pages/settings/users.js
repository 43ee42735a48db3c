// The owner's list of users, and what each may spend.

import { api, path } from "../../api.js";
import { avatar, badge, row, rows, section } from "../../parts/blocks.js";
import { ask, button, confirm, field, input, numeric, refusal, showOnce } from "../../parts/controls.js";
import { editDialog } from "../../parts/edits.js";
import { refresh } from "../../router.js";
import { dollars } from "../../words.js";

const OFFERED = 2000;

const allowanceField = (credits) =>
  field(
    "Dollars a month",
    numeric("usd", credits === null ? "" : credits / 100, { step: 0.01, placeholder: "No limit" }),
    "Their runs stop when it is used up.",
  );
const allowanceOf = ({ usd }) => (usd === "" ? null : Math.round(usd * 100));

export async function users() {
  const about = "Everybody's runs use your model keys, up to their allowance.";
  return section(
    "Users",
    { about, buttons: button("Invite", invite, { look: "primary" }) },
    rows((await api.all("v1/users")).map(line)),
  );
}

function line(user) {
  const { handle, owner, invited, allowance, credits } = user;
  const address = path`v1/users/${handle}`;

  async function read() {
    const found = (await api.all("v1/users")).find((other) => other.handle === handle);
    if (!found) throw refusal(`@${handle} has been removed.`);
    return found;
  }

  const fields = (record) => allowanceField(record.allowance);
  const body = (values) => ({ allowance: allowanceOf(values) });
  const edit = () =>
    editDialog(`Allowance of @${handle}`, { address, record: user, read, fields, body }, refresh);
  const remove = () =>
    confirm(
      `Remove @${handle}?`,
      "Their installs, conversations and connections are deleted for good.",
      "Remove",
      () => api.delete(address),
      refresh,
    );
  // Inviting sets the allowance too, and the one on screen may be out of date.
  const inviteAgain = async () =>
    showInvitation(await api.post("v1/users", { handle, allowance: (await read()).allowance }));
  return row({
    lead: avatar(handle),
    title: [`@${handle} `, owner && badge("Owner", "busy"), invited && badge("Invited", "warn")],
    about: `${dollars((credits.spent + credits.paid) / 100)} this month, ${allowance === null ? "with no limit" : `of ${dollars(allowance / 100)}`}`,
    end: [
      !owner && button("Remove", remove, { look: "quiet", label: `Remove @${handle}` }),
      invited && button("New link", inviteAgain, { look: "quiet", label: `New link for @${handle}` }),
      button("Allowance", edit, { label: `Allowance of @${handle}` }),
    ],
  });
}

function invite() {
  const fields = [
    field("Handle", input("handle", "", { required: true }), "Lower case letters, digits and hyphens."),
    allowanceField(OFFERED),
  ];
  const send = (values) => api.post("v1/users", { handle: values.handle, allowance: allowanceOf(values) });
  ask("Invite somebody", fields, "Invite", send, showInvitation);
}

async function showInvitation({ url, user }) {
  await refresh();
  showOnce("Invitation", `Send this to @${user.handle}. It signs in once, in the next seven days.`, url);
}
