// The difference from the last release, and the releases so far.

import { api } from "../../api.js";
import { h } from "../../dom.js";
import { badge, dotted, empty, row, time } from "../../parts/blocks.js";
import { button, confirm, paged } from "../../parts/controls.js";
import { differenceCard } from "../../parts/difference.js";
import { actOn } from "../../parts/edits.js";
import { refresh } from "../../router.js";

export async function changes({ route }) {
  const files = await api.all(`${route}/draft/difference`);
  return files.length
    ? h(".stack", files.map(differenceCard))
    : empty("creations", "No changes", "The draft is the same as the last release.");
}

/** For `actOn`, when an action depends on which release is current. */
export const releaseOnScreen = (creation) => ({
  record: creation,
  read: () => api.get(creation.route),
  describe: ({ version }) => ({ "Current release": version ?? "None" }),
});

export function releases(creation) {
  const { route, version: current } = creation;
  const use = (version) =>
    confirm(
      `Make ${version} current?`,
      "Installs move to it as they would to an update.",
      "Make it current",
      () =>
        actOn(releaseOnScreen(creation), (revision) => api.put(`${route}/current`, { version, revision })),
      refresh,
    );
  const line = ({ version, note, by, created_at }) =>
    row({
      title: `${version}: ${note}`,
      about: dotted(`@${by}`, time(created_at)),
      end:
        version === current
          ? badge("Current", "good")
          : button("Make current", () => use(version), { label: `Make current: ${version}` }),
    });
  return paged(
    `${route}/releases`,
    line,
    empty("catalogue", "No releases yet", "Publish the draft, and others can install it."),
  );
}
