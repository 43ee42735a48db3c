// What is published here, with search.

import { withQuery } from "../api.js";
import { fill, h } from "../dom.js";
import { under } from "../parts/addresses.js";
import { badge, empty, heading } from "../parts/blocks.js";
import { explained, input, paged, select } from "../parts/controls.js";
import { tile } from "../parts/tile.js";
import { remember } from "../router.js";
import { debounce } from "../time.js";
import { dollars, sentence } from "../words.js";

const KINDS = { "": "Everything", agent: "Agents", service: "Services", skill: "Skills" };

export default async function cataloguePage({ query, signal }) {
  const words = input("q", query.get("q"), {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
    maxlength: 200,
  });
  const kind = select("kind", KINDS, query.get("kind") ?? "", { "aria-label": "Kind" });
  const results = h("div", await find({ q: words.value, kind: kind.value }));

  async function search() {
    const wanted = { q: words.value, kind: kind.value };
    const found = await find(wanted).catch(explained);
    if (signal.aborted || wanted.q !== words.value || wanted.kind !== kind.value) return;
    remember(withQuery("catalogue", wanted));
    fill(results, found);
  }

  const filters = h(".joined", { role: "search", oninput: debounce(150, search) }, words, kind);
  return { title: "Catalogue", body: [h(".head", heading("Catalogue"), filters), results] };
}

function find(wanted) {
  const none =
    wanted.q || wanted.kind
      ? empty("search", "Nothing matches", "Try fewer words, or another kind.")
      : empty(
          "catalogue",
          "Nothing is published yet",
          "Whatever anybody here publishes is listed for everyone to install.",
          h("a.button.primary", { href: "creations" }, "Create an agent"),
        );
  return paged(withQuery("v1/catalogue", wanted), entryTile, none, { tag: "ul.tiles" });
}

function entryTile(entry) {
  const foot = [
    badge(sentence(entry.kind)),
    badge(`v${entry.version}`),
    entry.total_price && badge(dollars(entry.total_price / 100), "busy"),
  ];
  return tile({ ...entry, address: entry.id, href: under("agents", entry.id), foot });
}
