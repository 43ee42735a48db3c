// What you publish or maintain.

import { api } from "../api.js";
import { under } from "../parts/addresses.js";
import { badge, empty, heading } from "../parts/blocks.js";
import { ask, button, field, input, paged, select } from "../parts/controls.js";
import { tile } from "../parts/tile.js";
import { go } from "../router.js";
import { sentence } from "../words.js";

const KINDS = {
  agent: "Agent: works for whoever installs it",
  service: "Service: an API that agents can call",
  skill: "Skill: know-how that agents can load",
};

export default async function creationsPage({ user }) {
  const start = (text) => button(text, () => create(user), { look: "primary" });
  const none = empty(
    "creations",
    "Make your first agent",
    "Write its instructions here, try it in a chat, and publish it when it works.",
    start("Create an agent"),
  );
  const list = await paged("v1/creations", creationTile, none, { tag: "ul.tiles" });
  return {
    title: "Creations",
    body: [heading("Creations", { buttons: list !== none && start("Create") }), list],
  };
}

function creationTile({ id, kind, listing, summary, version, withdrawn, problem }) {
  const absent = withdrawn ? badge("Withdrawn", "warn") : badge("Not published");
  const foot = [
    badge(sentence(kind)),
    version ? badge(`Published v${version}`, "good") : absent,
    problem && badge("Cannot be installed", "bad"),
  ];
  return tile({ ...listing, summary, address: id, href: under("creations", id), foot });
}

function create(user) {
  const slugOf = (name) =>
    name
      .normalize("NFKD")
      .toLowerCase()
      .replace(/\p{M}/gu, "")
      .replace(/[^a-z0-9]+/g, "-")
      .replace(/^-|-$/g, "");
  let typed = false;
  const slug = input("id", "", { required: true, oninput: () => (typed = true) });
  const name = input("name", "", {
    required: true,
    maxlength: 80,
    pattern: ".*\\S.*",
    placeholder: "Release notes",
    oninput: () => typed || (slug.value = slugOf(name.value)),
  });
  const fields = [
    field("Name", name),
    field("Address", slug, `It follows @${user.handle}/, and cannot change later.`),
    field("Kind", select("kind", KINDS, "agent")),
  ];

  async function make({ id, kind, name }) {
    const made = await api.post("v1/creations", { id, kind });
    return api.patch(under("v1/creations", made.id), { name });
  }

  ask("New creation", fields, "Create", make, (made) => go(under("creations", made.id)));
}
