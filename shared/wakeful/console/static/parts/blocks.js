// The pieces that pages are laid out from.

import { h } from "../dom.js";
import { exactly, when } from "../words.js";
import { icon } from "./icons.js";

const STATUSES = {
  queued: ["Queued", "busy"],
  running: ["Running", "busy"],
  waiting: ["Waiting", "warn"],
  success: ["Done", "good"],
  failed: ["Failed", "bad"],
  timeout: ["Out of time", "bad"],
  token_exceeded: ["Out of tokens", "bad"],
  step_exceeded: ["Out of steps", "bad"],
  spend_exceeded: ["Over budget", "bad"],
  cancelled: ["Stopped"],
  expired: ["Lapsed"],
};

export const statusNames = Object.fromEntries(Object.entries(STATUSES).map(([key, [text]]) => [key, text]));
export const badge = (text, tone) => h("span.badge", { class: tone }, text);
export const status = (name) => badge(...(STATUSES[name] ?? [name]));
export const time = (instant) => h("time", { datetime: instant, title: exactly(instant) }, when(instant));
export const actions = (...buttons) => h(".actions", buttons);

/** The server's messages put commands in backticks. */
export const message = (text) => text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? h("code", part) : part));

export const dotted = (...parts) => parts.filter(Boolean).flatMap((part, n) => (n ? [" · ", part] : [part]));

export function heading(title, { lead, about, buttons } = {}) {
  return h(
    "header.heading",
    lead,
    h(".grow", h("h1", title), about && h("p.muted", about)),
    buttons && actions(buttons),
  );
}

export function section(title, { about, buttons } = {}, ...body) {
  const head = h(
    "header",
    h(".grow", h("h2", title), about && h("p.muted", about)),
    buttons && actions(buttons),
  );
  return h("section.section", head, body);
}

export function empty(symbol, title, text, ...buttons) {
  return h(".empty", icon(symbol), h("h2", title), h("p", text), buttons.length && actions(buttons));
}

export function notice(tone, body, ...buttons) {
  const text = typeof body === "string" ? message(body) : body;
  return h(".notice", { class: tone }, h(".grow", text), buttons.some(Boolean) && actions(buttons));
}

export function problemList(problems) {
  return h(
    "ul.problems",
    problems.map((p) => h("li", p.place && [h("code", p.place), " "], message(p.message))),
  );
}

/** Each change is {label, before, now}, and has `yours` if the person has typed another value. */
export function changeTable(changes) {
  const typed = changes.some((change) => change.yours !== undefined);
  const titles = ["Before", "Now", ...(typed ? ["Yours"] : [])].map((title) => h("th", title));
  const cell = (text) => h("td", text === "" ? h("em", "Empty") : text);
  const line = ({ label, before = "", now, yours }) =>
    h("tr", h("th", { scope: "row" }, label), cell(before), cell(now), typed && cell(yours));
  return h("table.changes", h("tr", h("td"), titles), changes.map(line));
}

/** `names` maps the end of each address to its label. */
export function tabs(base, names, current) {
  const link = ([name, label]) =>
    h("a", { href: name ? `${base}/${name}` : base, "aria-current": name === current && "page" }, label);
  return h("nav.tabs", { "aria-label": "Parts of this page" }, Object.entries(names).map(link));
}

export function avatar(address, symbol) {
  const hue = [...address].reduce((sum, letter) => (sum * 31 + letter.codePointAt(0)) % 9973, 0) % 6;
  const letter = ([...address.split("/").at(-1)][0] ?? "?").toUpperCase();
  return h("span.avatar", { "aria-hidden": "true", "data-hue": hue }, symbol || letter);
}

/** A line of a list. With `href`, all of it is a link. */
export function row({ lead, title, about, end, href }) {
  const text = h(".grow", h(".title", title), about && h(".about", about));
  return h("li", h(href ? "a.row" : ".row", { href }, lead, text, end && h(".end", end)));
}

export const rows = (lines, none) => (lines.length ? h("ul.rows", lines) : none && h("p.none", none));

export function facts(pairs) {
  const given = Object.entries(pairs).filter(([, value]) => value);
  return h(
    "dl.facts",
    given.map(([name, value]) => h("div", h("dt", name), h("dd", value))),
  );
}
