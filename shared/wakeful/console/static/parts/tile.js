// An agent, a service or a skill, as a card in a grid.

import { h } from "../dom.js";
import { avatar } from "./blocks.js";

export function tile({ href, address, name, icon, summary, foot }) {
  const head = h("header", avatar(address, icon), h(".grow", h("h2", name), h("p.hint", address)));
  return h(
    "li",
    h(
      "a.card.tile",
      { href },
      head,
      summary && h("p.muted.clipped", summary),
      h("footer.actions", foot),
    ),
  );
}
