// Markdown, rendered and sanitised by the server. This is the only place where text becomes markup.

import { api } from "../api.js";
import { h } from "../dom.js";
import { sleep } from "../time.js";
import { button } from "./controls.js";
import { download } from "./files.js";

const BATCH = 50;
const RETRY_MILLISECONDS = 1000;
const trusted = window.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });
const stale = new Map(); // The latest text and client of each element that is behind.
let busy = false;

/** With `files`, a link to a file in the workspace of the `line` downloads it. */
export function markdown(text, options) {
  const element = h(".prose");
  setMarkdown(element, text, options);
  return element;
}

/** One request is under way at a time, so a reply that streams faster than that skips ahead. */
export function setMarkdown(element, text, { line, files } = {}) {
  if (!element.hasChildNodes()) showPlain(element, text);
  stale.set(element, { text, client: line?.client ?? api, line: files && line });
  if (!busy) queueMicrotask(catchUp);
  busy = true;
}

async function catchUp() {
  while (stale.size) {
    const { client } = stale.values().next().value;
    const batch = [...stale].filter(([, job]) => job.client === client).slice(0, BATCH);
    for (const [element] of batch) stale.delete(element);
    const texts = batch.map(([, job]) => job.text);
    try {
      const { items } = await client.post("markdown", { texts });
      batch.forEach(([element, job], n) => show(element, items[n], job.line));
    } catch (error) {
      for (const [element, job] of batch) showPlain(element, job.text);
      if (error.status === 0) await retryLater(batch);
    }
  }
  busy = false;
}

/** After a lost connection. An element that has got newer text meanwhile is already waiting with that. */
async function retryLater(batch) {
  await sleep(RETRY_MILLISECONDS);
  for (const [element, job] of batch) if (element.isConnected && !stale.has(element)) stale.set(element, job);
}

function show(element, html, line) {
  element.classList.remove("plain");
  element.innerHTML = trusted?.createHTML(html) ?? html;
  for (const wide of element.querySelectorAll("pre, table")) wide.tabIndex = 0;
  for (const link of element.querySelectorAll("a[href]")) link.title = link.href;
  for (const link of line ? element.querySelectorAll("a[data-file]") : [])
    link.replaceWith(button([...link.childNodes], () => download(line, link.dataset.file), { look: "link" }));
  for (const title of element.querySelectorAll("h1, h2")) title.ariaLevel = "3";
}

function showPlain(element, text) {
  element.classList.add("plain");
  element.textContent = text;
}
