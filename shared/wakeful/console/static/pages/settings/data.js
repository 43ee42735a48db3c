// Taking a copy of your data, and deleting your account.

import { api, nearby } from "../../api.js";
import { fill, h } from "../../dom.js";
import { actions, row, rows, section } from "../../parts/blocks.js";
import { ask, button, dialog, explained, field, input, refusal } from "../../parts/controls.js";
import { NOT_KEPT } from "../../parts/fields.js";
import { signOut } from "../../router.js";
import { sleep, whenVisible } from "../../time.js";

const EXPORT = "v1/me/export";
const FIRST_PAUSE = 300;
const LONGEST_PAUSE = 5000;

export function data({ handle, owner }) {
  const copy = row({
    title: "Export",
    about: "Your installs, conversations, runs, files and creations. It holds no token or key.",
    end: button("Export", exportData, { label: "Export my data" }),
  });
  const remove = () => deleteAccount(handle);
  const leave = row({
    title: "Delete your account",
    about: owner
      ? "A deployment needs its owner. You can remove your installs and creations instead."
      : "Your installs, conversations, files and connections go with it.",
    end: !owner && button("Delete", remove, { look: "danger", label: "Delete my account" }),
  });
  return section("Your data", {}, rows([copy, leave]));
}

/** The server carries on if the dialog is closed, and asking again joins an export that is under way. */
async function exportData() {
  let state = await api.post(EXPORT);
  const body = h(".form", { role: "status" }, h("p.muted", "Gathering your data…"));
  dialog("Export", () => body);

  async function follow() {
    for (let pause = FIRST_PAUSE; !state.ready; pause = Math.min(pause * 2, LONGEST_PAUSE)) {
      await sleep(pause);
      await whenVisible();
      if (!body.isConnected) return;
      state = await api.get(EXPORT);
    }
    fill(body, downloads(state.parts));
  }

  follow().catch((error) => fill(body, explained(error)));
}

function downloads(parts) {
  const several = parts.length > 1;
  const link = (url, n) =>
    h("a.button.primary", { href: nearby(url), download: "" }, several ? `Part ${n + 1}` : "Download");
  const text = several
    ? `It is ready, as ${parts.length} zip files. Unpack them into one folder. The links work for 15 minutes.`
    : "It is ready, as a zip file. The link works for 15 minutes.";
  return [h("p", text), actions(parts.map(link))];
}

function deleteAccount(handle) {
  const warning =
    "Your installs, conversations, files and connections are deleted for good. " +
    "What you published passes to its first maintainer, or is withdrawn.";
  const fields = [
    h("p", warning),
    field("Your handle", input("handle", "", { required: true, ...NOT_KEPT }), `Type ${handle} to confirm.`),
  ];

  function remove(typed) {
    if (typed.handle.trim().replace(/^@/, "") !== handle) throw refusal(`That is not ${handle}.`);
    return api.delete("v1/me");
  }

  ask(`Delete @${handle}?`, fields, "Delete for good", remove, signOut, { look: "danger" });
}
