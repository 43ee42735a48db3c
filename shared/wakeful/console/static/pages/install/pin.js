// Which release an install is on, and pinning it to one.

import { api, path } from "../../api.js";
import { under } from "../../parts/addresses.js";
import { section } from "../../parts/blocks.js";
import { ask, button, field, select, toast } from "../../parts/controls.js";
import { actOn } from "../../parts/edits.js";
import { refresh } from "../../router.js";

const NOTE_CHARACTERS = 60;

export function releaseSection(install) {
  const { id, agent, version, pinned, latest, source } = install;
  if (source !== "published") return null;
  const address = path`v1/installs/${id}`;
  const onScreen = {
    record: install,
    read: () => api.get(address),
    describe: (own) => ({ "Pinned to": own.pinned ?? "Nothing" }),
  };
  const save = (to) => actOn(onScreen, (revision) => api.patch(address, { pinned: to, revision }));

  async function pin() {
    const releases = latest ? await api.all(`${under("v1/catalogue", agent)}/releases`) : [{ version, note: "" }];
    const label = (own) => [own.version, `${own.version} ${own.note.slice(0, NOTE_CHARACTERS)}`];
    const menu = select("pinned", Object.fromEntries(releases.map(label)), pinned ?? version);
    const hint = "It moves to this release and stays there. If the release allows more, you are asked first.";
    ask("Pin to a release", field("Release", menu, hint), "Pin", (values) => save(values.pinned), refresh);
  }

  async function unpin() {
    await save(null);
    toast("It follows the current release again.");
    await refresh();
  }

  const about = pinned
    ? [
        `It is pinned to ${pinned}, and gets no updates, of its tools either.`,
        latest && latest !== pinned && ` The current release is ${latest}.`,
      ]
    : `It is on ${version}, and follows the current release.`;
  const buttons = [button(pinned ? "Change the pin" : "Pin", pin), pinned && button("Unpin", unpin)];
  return section("Release", { about, buttons });
}
