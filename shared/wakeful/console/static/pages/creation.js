// One creation: its draft, its releases, its listing, and the chats that it may read.

import { api, path } from "../api.js";
import { h } from "../dom.js";
import { addressOf, under } from "../parts/addresses.js";
import { avatar, dotted, heading, notice, tabs } from "../parts/blocks.js";
import { button } from "../parts/controls.js";
import { go } from "../router.js";
import { conversations } from "./creation/conversations.js";
import { openDraft } from "./creation/draft.js";
import { editor } from "./creation/editor.js";
import { listing } from "./creation/listing.js";
import { publish } from "./creation/publish.js";
import { changes, releases } from "./creation/releases.js";

const TABS = {
  "": "Files",
  changes: "Changes",
  releases: "Releases",
  listing: "Listing",
  conversations: "Chats",
};
const PARTS = { changes, releases, listing, conversations };

export default async function creationPage({ params, user, signal }) {
  const address = addressOf(params);
  const route = under("v1/creations", address);
  const creation = { ...(await api.get(route)), route };
  // Read before any tab is, so that Publish never takes a later draft for the one on screen.
  const draft = await openDraft(route);
  const isAgent = creation.kind === "agent";
  const shown = Object.fromEntries(
    Object.entries(TABS).filter(([name]) => isAgent || name !== "conversations"),
  );
  const tab = Object.hasOwn(shown, params.tab) ? params.tab : "";
  const part = tab ? { node: await PARTS[tab](creation, { user, draft, signal }) } : await editor(draft, signal);

  async function tryDraft() {
    await part.save?.();
    await go(path`installs/${(await api.post("v1/installs", { agent: address, draft: true })).id}/chat`);
  }

  async function release() {
    await part.save?.();
    await publish(creation, draft);
  }

  const state = creation.version
    ? h("a", { href: under("agents", address) }, `Published v${creation.version}`)
    : !creation.withdrawn && "Not published";
  const wayBack =
    creation.withdrawn &&
    notice("warn", "It is withdrawn. To offer it again, make a release current or publish a new one.");
  const broken = creation.problem && notice("bad", `Nobody can install it. ${creation.problem}`);
  const buttons = [
    isAgent && button("Try the draft", tryDraft),
    button("Publish", release, { look: "primary" }),
  ];
  const head = heading(creation.listing.name, {
    lead: avatar(address, creation.listing.icon),
    about: dotted(address, state),
    buttons,
  });
  return {
    title: creation.listing.name,
    body: [h(".head", head, tabs(under("creations", address), shown, tab), wayBack, broken), part.node],
  };
}
