// The difference from the current release, and the releases so far.

import { api, path } from "../../api.js";
import { fill, h } from "../../dom.js";
import { under } from "../../parts/addresses.js";
import { badge, dotted, empty, notice, row, time } from "../../parts/blocks.js";
import { ask, button, confirm, dialog, explained, paged, select } from "../../parts/controls.js";
import { differenceCard } from "../../parts/difference.js";
import { actOn } from "../../parts/edits.js";
import { preview } from "../../parts/files.js";
import { go, refresh } from "../../router.js";

export async function changes(creation, { draft }) {
  const files = await api.all(`${draft.address}/difference`);
  const base = baseOf(creation);
  if (!files.length) return empty("creations", "No changes", `The draft is the same as ${base}.`);
  const about = base && h("p.muted", `From ${base} to the draft.`);
  return h(".stack", rollbackNotice(creation), about, files.map(differenceCard));
}

/** The release that the draft is compared with. */
export const baseOf = ({ version, highest }) =>
  version ? `the current release, ${version}` : highest && `the last release, ${highest}`;

export function rollbackNotice({ version, highest }) {
  if (!version || version === highest) return null;
  return notice(
    "warn",
    `You went back from ${highest} to ${version}, which did not change the draft. Check that these changes ` +
      `do not bring ${highest} back. Under Releases you can put ${version} in the draft.`,
  );
}

/** For `actOn`, when an action depends on which release is current. */
export const releaseOnScreen = (creation) => ({
  record: creation,
  read: () => api.get(creation.route),
  describe: ({ version }) => ({ "Current release": version ?? "None" }),
});

export function releases(creation, { draft, signal }) {
  const { route, version: current } = creation;

  async function use(version) {
    const { warnings } = await api.get(route + path`/releases/${version}`);
    const fields = [
      h("p", "Installs move to it as they would to an update. The draft stays as it is."),
      warnings.map((warning) => notice("warn", warning)),
    ];
    const send = (revision) => api.put(`${route}/current`, { version, revision });
    const submit = () => actOn(releaseOnScreen(creation), send);
    ask(`Make ${version} current?`, fields, "Make it current", submit, refresh, { look: "danger" });
  }

  const line = ({ version, note, by, created_at }) =>
    row({
      title: `${version}: ${note}`,
      about: dotted(`@${by}`, time(created_at)),
      end: [
        version === current
          ? badge("Current", "good")
          : button("Make current", () => use(version), { label: `Make current: ${version}` }),
        button("Files", () => showFiles(creation, version, signal), { label: `Files of ${version}` }),
        button("Put in draft", () => restore(creation, draft, version), { label: `Put in draft: ${version}` }),
      ],
    });
  return paged(
    `${route}/releases`,
    line,
    empty("catalogue", "No releases yet", "Publish the draft, and others can install it."),
  );
}

async function showFiles({ route }, version, signal) {
  const line = { client: api, base: route + path`/releases/${version}` };
  const names = (await api.get(line.base)).files.map((file) => file.path);
  const menu = select("file", names, names[0], { "aria-label": "File", onchange: show });
  const content = h("div");

  async function show() {
    const name = menu.value;
    const shown = await preview(line, name, signal).catch(explained);
    if (name === menu.value) fill(content, shown ?? h("p.muted", "This file cannot be shown here."));
  }

  await show();
  dialog(`Files of ${version}`, () => h(".form", menu, content));
}

function restore({ id }, draft, version) {
  const edited = [...draft.edits.keys()];
  const onScreen = {
    record: draft.saved,
    read: () => api.get(draft.address),
    describe: ({ by, revision }) => ({ "The draft": `Saved by @${by} (${revision.slice(0, 7)})` }),
  };

  async function send() {
    await actOn(onScreen, (base) => api.post(`${draft.address}/restore`, { version, base }));
    draft.discardAll();
  }

  const text = [
    "Its files replace the draft. Whatever the draft holds that no release has is lost",
    edited.length ? `, as are your unsaved edits to ${edited.join(", ")}.` : ".",
  ];
  confirm(`Put ${version} in the draft?`, text, "Replace the draft", send, () => go(under("creations", id)));
}
