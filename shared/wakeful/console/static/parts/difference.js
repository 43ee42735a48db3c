// How two versions of a file differ, line by line.

import { api } from "../api.js";
import { h } from "../dom.js";
import { sentence } from "../words.js";
import { badge } from "./blocks.js";
import { spelled } from "./exact.js";

const TONES = { added: "good", removed: "bad", changed: "warn" };

/** One item of the API's list of differences. */
export function differenceCard({ path, change, diff }) {
  const line = (text) => h({ "+": "ins", "-": "del", "@": "span.muted" }[text[0]] ?? "span", spelled(text));
  const body = diff
    ? h("pre", diff.split("\n").slice(2).map(line))
    : h("p.muted", "There are no lines to show.");
  return h(".card.diff", h("header", h("code.grow", path), badge(sentence(change), TONES[change])), body);
}

/** The same for two texts that the page holds. Null stands for a file that does not exist. */
export async function compare(path, before, after) {
  const { diff } = await api.post("difference", { before: before ?? "", after: after ?? "" });
  const change = before === null ? "added" : after === null ? "removed" : "changed";
  return differenceCard({ path, change, diff });
}
