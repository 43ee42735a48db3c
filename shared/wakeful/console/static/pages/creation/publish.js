// Publishing a draft. Whatever somebody else saved since the page was drawn is shown first.

import { api } from "../../api.js";
import { h } from "../../dom.js";
import { under } from "../../parts/addresses.js";
import { notice, problemList } from "../../parts/blocks.js";
import { ask, dialog, field, input, stop, textarea, toast } from "../../parts/controls.js";
import { differenceCard } from "../../parts/difference.js";
import { newerRecord } from "../../parts/edits.js";
import { go } from "../../router.js";
import { baseOf, rollbackNotice } from "./releases.js";

const FILES_NAMED = 8;

export async function publish({ id, route }, draft) {
  await draft.reload();
  const shown = draft.saved;
  if (shown.problems.length)
    return dialog("Mend these first", () => notice("bad", problemList(shown.problems)));
  const [files, creation] = await Promise.all([api.all(`${draft.address}/difference`), api.get(route)]);
  const version = await nextVersion(creation, draft);
  const wentBack = rollbackNotice(creation);
  const edited = [...draft.edits.keys()].join(", ");
  const leftOut = edited && `Your edits to ${edited} are not saved, so a release would leave them out.`;
  if (!files.length) return toast(`Nothing has changed since ${baseOf(creation)}. ${leftOut}`.trim());
  const named = files.slice(0, FILES_NAMED).map((file) => `${file.path} (${file.change})`);
  const fields = [
    draft.unseen.length && (await unseenChanges(draft, files)),
    leftOut && notice("warn", leftOut),
    shown.warnings.map((warning) => notice("warn", warning)),
    wentBack && [
      h(".changed-elsewhere", { tabindex: -1, autofocus: true }, wentBack),
      files.map(differenceCard),
    ],
    field(
      "What changed",
      textarea("note", "", { required: true, maxlength: 4000 }),
      "People who install it will read this.",
    ),
    field(
      "Version",
      input("version", version, { required: true }),
      "Installs update by themselves, unless the release asks for more.",
    ),
    h("p.muted", named.join(", "), files.length > FILES_NAMED && ", and more"),
  ];

  async function send(values) {
    try {
      return await api.post(`${route}/releases`, { ...values, revision: shown.revision });
    } catch (error) {
      await newerRecord(error, shown, () => api.get(draft.address));
      await publish({ id, route }, draft); // It opens with the same note, under what has changed.
      asked.close();
      return stop();
    }
  }

  async function done(made) {
    const waiting = made.waiting.map((own) => `Your install of ${own.agent} waits for your consent.`);
    await go(under("agents", id));
    toast([`Version ${made.version} is published.`, ...waiting].join(" "), waiting.length ? "warn" : null);
  }

  const label = draft.unseen.length ? "Publish with these changes" : "Publish";
  const asked = ask(`Publish ${id}`, fields, label, send, done, { name: `${route}/releases` });
}

/** The one in terminus.json, if that is ahead of the next patch. */
async function nextVersion({ next_version }, draft) {
  const manifest = await api.get(`${draft.address}/files/terminus.json`).catch(() => null);
  const ahead = manifest?.version?.localeCompare(next_version, "en", { numeric: true }) > 0;
  return ahead ? manifest.version : next_version;
}

async function unseenChanges(draft, sinceRelease) {
  const card = (name) =>
    draft.unseenChange(
      name,
      sinceRelease.find((file) => file.path === name),
    );
  const text = `The draft has changed since you opened it. It was last saved by @${draft.saved.by}.`;
  // With the focus in the note, a long difference would scroll this warning out of sight.
  const warning = h(".changed-elsewhere", { tabindex: -1, autofocus: true }, notice("warn", text));
  return [warning, await Promise.all(draft.unseen.map(card))];
}
