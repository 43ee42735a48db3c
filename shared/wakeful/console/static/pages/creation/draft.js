// A creation's draft as this tab knows it: the saved files, and the edits that are not saved yet.
//
// Each edit remembers the digest of the file that it began from. So a save by somebody else is a conflict only
// if it changed the same file.

import { api } from "../../api.js";
import { h } from "../../dom.js";
import { choose, stop } from "../../parts/controls.js";
import { compare, differenceCard } from "../../parts/difference.js";
import { newerRecord } from "../../parts/edits.js";
import { fileRoute } from "../../parts/files.js";
import { unsaved } from "../../unsaved.js";

const MAX_BYTES = 1e6;

const changedElsewhere = (names) => `${names.join(", ")} changed elsewhere`;

export async function openDraft(route) {
  const address = `${route}/draft`;
  return new Draft(address, await api.get(address));
}

class Draft {
  #texts = new Map(); // By digest, for each version of a file that was read. Null if it is not editable text.
  #seen; // By name, the digest of each file as the person last saw it or wrote it.
  #kept;
  #queue = Promise.resolve();
  #writing = false;

  constructor(address, saved) {
    this.address = address;
    this.saved = saved;
    this.#seen = new Map(saved.files.map((file) => [file.path, file.digest]));
    this.#kept = unsaved(address, { warn: true });
  }

  /** Maps a file's name to {text, base}, where `base` is a digest. */
  get edits() {
    return new Map(this.#kept.get());
  }

  get editedTexts() {
    return Object.fromEntries([...this.edits].map(([name, edit]) => [name, edit.text]));
  }

  get names() {
    return [...new Set([...this.saved.files.map((file) => file.path), ...this.edits.keys()])].sort();
  }

  /** The edited files that somebody else has saved since the edit began. */
  get conflicts() {
    return [...this.edits].filter(([name, edit]) => edit.base !== this.#digest(name)).map(([name]) => name);
  }

  /** The files that somebody else has added, changed or removed since the page was drawn. */
  get unseen() {
    const names = new Set([...this.#seen.keys(), ...this.saved.files.map((file) => file.path)]);
    return [...names].filter((name) => this.#seen.get(name) !== this.#digest(name)).sort();
  }

  async reload() {
    this.saved = await api.get(this.address);
  }

  /** Gives the {text, base} to edit. The text is null if the file cannot be edited here. */
  async open(name) {
    const base = this.#digest(name);
    const text = await this.#savedText(name);
    if (this.edits.get(name)?.text === text) this.discard(name);
    return this.edits.get(name) ?? { text, base };
  }

  /** `base` is from `open`, and counts only if the file has no edit yet. */
  type(name, text, base) {
    base = this.edits.get(name)?.base ?? base;
    // During a write, the text that was saved before may no longer be what the server holds.
    if (text === this.#texts.get(base) && !this.#writing) this.discard(name);
    else this.#setEdit(name, { text, base });
  }

  discard(name) {
    this.#setEdit(name, null);
  }

  discardAll() {
    this.#kept.clear();
  }

  /** Saves the edits. Each conflict is put to the person first. */
  save() {
    return this.#inTurn(async () => {
      for (let done = false; !done;) {
        if (this.conflicts.length) await this.reload();
        for (const name of this.conflicts) await this.#resolve(name);
        done = !this.edits.size || (await this.#write({ files: this.editedTexts }));
      }
    });
  }

  /** Adds, replaces or deletes whole files, and drops their edits. `body` is as for PATCH. */
  replace(body) {
    const names = Object.keys({ ...body.files, ...body.uploads });
    return this.#inTurn(async () => {
      for (let done = false; !done;) {
        const changed = names.filter((name) => this.unseen.includes(name));
        const cards = await Promise.all(changed.map((name) => this.unseenChange(name)));
        if (changed.length && !(await choose(changedElsewhere(changed), cards, ["Go ahead"]))) stop();
        for (const name of changed) this.#markSeen(name);
        done = await this.#write(body);
      }
      for (const name of names) this.discard(name);
    });
  }

  /** A card with what somebody else did to a file. `fallback` is for a file whose old text was never read. */
  async unseenChange(name, fallback) {
    const before = this.#seen.has(name) ? this.#texts.get(this.#seen.get(name)) : null;
    const after = await this.#savedText(name);
    const notText = (after === null && this.#digest(name)) || (before === null && this.#seen.has(name));
    if (before !== undefined && !notText) return compare(name, before, after);
    return differenceCard(fallback ?? { path: name, change: this.#digest(name) ? "changed" : "removed" });
  }

  /** Writes go one at a time, so that each carries the revision that the one before made. */
  #inTurn(write) {
    const result = this.#queue.then(write);
    this.#queue = result.catch(() => {});
    return result;
  }

  /** Gives false if somebody else saved first. Then nothing was written, and `saved` is their draft. */
  async #write(body) {
    this.#writing = true;
    try {
      this.saved = await api.patch(this.address, { base: this.saved.revision, ...body });
    } catch (error) {
      this.saved = await newerRecord(error, this.saved, () => api.get(this.address));
      return false;
    } finally {
      this.#writing = false;
    }
    for (const name of Object.keys({ ...body.files, ...body.uploads })) this.#markSeen(name);
    for (const [name, sent] of Object.entries(body.files ?? {})) {
      if (sent === null) continue;
      this.#texts.set(this.#digest(name), sent);
      const { text = sent } = this.edits.get(name) ?? {};
      this.#setEdit(name, text === sent ? null : { text, base: this.#digest(name) });
    }
    return true;
  }

  async #resolve(name) {
    const [theirs, { text }] = [await this.#savedText(name), this.edits.get(name)];
    let choice = "Keep theirs";
    const copy = this.#freeName(name);
    if (theirs !== text) {
      const about =
        `The draft was last saved by @${this.saved.by}. Lines with - are only in theirs, and lines with + ` +
        `only in yours. Keeping both saves yours as ${copy}.`;
      const body = [h("p", about), await compare(name, theirs, text)];
      choice = await choose(changedElsewhere([name]), body, ["Keep both", "Keep mine", "Keep theirs"]);
    }
    if (!choice) stop();
    const mine = this.edits.get(name).text; // More may have been typed before the dialog opened.
    if (choice === "Keep both") this.#setEdit(copy, { text: mine });
    this.#setEdit(name, choice === "Keep mine" ? { text: mine, base: this.#digest(name) } : null);
    this.#markSeen(name);
  }

  /** AGENT.md gives AGENT.mine.md, or else AGENT.mine2.md. */
  #freeName(name) {
    for (let n = 1; ; n += 1) {
      const copy = name.replace(/(\.[^./]+)?$/, `.mine${n > 1 ? n : ""}$1`);
      if (!this.names.includes(copy)) return copy;
    }
  }

  #file(name) {
    return this.saved.files.find((file) => file.path === name);
  }

  #digest(name) {
    return this.#file(name)?.digest;
  }

  #markSeen(name) {
    if (this.#file(name)) this.#seen.set(name, this.#digest(name));
    else this.#seen.delete(name);
  }

  #setEdit(name, edit) {
    const { edits } = this;
    if (edit) edits.set(name, edit);
    else edits.delete(name);
    if (edits.size) this.#kept.set([...edits]);
    else this.#kept.clear();
  }

  async #savedText(name) {
    const file = this.#file(name);
    if (!file || file.size > MAX_BYTES) return null;
    if (!this.#texts.has(file.digest)) {
      const response = await api.send("GET", this.address + fileRoute(name));
      this.#texts.set(file.digest, editableText(await response.arrayBuffer()));
    }
    return this.#texts.get(file.digest);
  }
}

function editableText(data) {
  try {
    const text = new TextDecoder("utf-8", { fatal: true }).decode(data);
    return text.includes("\0") ? null : text.replaceAll("\r\n", "\n");
  } catch {
    return null;
  }
}
