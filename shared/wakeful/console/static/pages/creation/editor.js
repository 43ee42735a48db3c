// The editor of a draft's files. Edits are checked as they are typed. draft.js keeps and saves them.

import { api } from "../../api.js";
import { fill, h, keepingFocus } from "../../dom.js";
import { empty, notice, problemList } from "../../parts/blocks.js";
import {
  ask,
  attempt,
  button,
  confirm,
  explained,
  field,
  iconButton,
  input,
  refusal,
  toast,
} from "../../parts/controls.js";
import { debounce } from "../../time.js";

export async function editor(draft, signal) {
  let current; // The open file's {name, base}.
  let checks = 0;

  const list = h("nav", { "aria-label": "Files" });
  const title = h("code.grow");
  const state = h("span.hint");
  const box = h("textarea.mono", { spellcheck: "false", autocapitalize: "off" });
  const binary = empty(
    "file",
    "This file cannot be edited here",
    "It is not UTF-8 text, or it is large. The agent can still read it.",
  );
  const none = empty("file", "The draft has no files", "Add one with New file, or upload some.");
  const conflicts = h("div", { role: "alert" });
  const verdict = h(".stack", { role: "status" });
  const picker = h("input", {
    type: "file",
    multiple: true,
    hidden: true,
    onchange: () => attempt(uploader, upload),
  });
  const uploader = button("Upload", () => picker.click(), { look: "quiet" });
  const discarder = button("Discard", discard, { look: "quiet", label: "Discard my edits" });
  const saver = button("Save", save);
  const remover = iconButton("bin", "Delete this file", remove);
  const adder = button("New file", add, { look: "quiet" });

  async function open(name) {
    if (!draft.names.includes(name)) [name = ""] = draft.names;
    const { text, base } = await draft.open(name);
    current = { name, base };
    box.hidden = !name || text === null;
    binary.hidden = !name || text !== null;
    none.hidden = Boolean(name);
    remover.hidden = !name;
    box.ariaLabel = name;
    if (box.value !== text) box.value = text; // Setting it would lose the undo history.
    fill(title, name);
    showFiles();
  }

  function showFiles() {
    const { edits } = draft;
    const entry = (name) => {
      const control = button(edits.has(name) ? `${name} •` : name, () => open(name), {
        look: "quiet",
        label: name,
      });
      control.ariaCurrent = name === current.name ? "true" : null;
      return control;
    };
    keepingFocus(list, () => fill(list, draft.names.map(entry), h(".grow"), adder, uploader));
    fill(state, edits.size ? "Not saved" : "Saved");
    discarder.hidden = !edits.has(current.name);
  }

  function showConflicts() {
    const names = draft.conflicts.join(", ");
    const text = `${names} changed elsewhere after you began to edit. Your text is still here.`;
    fill(conflicts, names && notice("warn", text, button("Compare", save)));
  }

  function showVerdict({ problems, warnings }) {
    fill(
      verdict,
      problems.length ? notice("bad", problemList(problems)) : notice("good", "No problems found."),
      warnings.map((text) => notice("warn", text)),
    );
  }

  async function check() {
    const own = ++checks;
    const files = draft.editedTexts;
    const found = await api.post(`${draft.address}/check`, { files }).catch((error) => error);
    if (own !== checks) return;
    if (found instanceof Error) fill(verdict, explained(found));
    else showVerdict(found);
  }

  /** After a write, also one that failed, since it may have brought in somebody else's changes. */
  async function redraw() {
    await open(current.name);
    showConflicts();
    checkSoon();
  }

  function save() {
    return draft.save().finally(redraw);
  }

  function replace(body) {
    return draft.replace(body).finally(redraw);
  }

  function add() {
    const begin = async ({ name }) => {
      if (draft.names.includes(name)) throw refusal(`The draft has ${name} already.`);
      await replace({ files: { [name]: "" } });
      await open(name);
    };
    ask(
      "New file",
      field("Name", input("name", "", { required: true, placeholder: "style.md" })),
      "Add",
      begin,
      () => box.focus(),
    );
  }

  async function upload() {
    const files = new Map([...picker.files].map((file) => [file.name.normalize(), file]));
    picker.value = "";

    async function send() {
      const ids = await Promise.all([...files].map(async ([name, file]) => [name, await api.upload(file)]));
      await replace({ uploads: Object.fromEntries(ids) });
      await open(ids[0]?.[0]);
      toast("Uploaded.");
    }

    const taken = draft.names.filter((name) => files.has(name));
    if (!taken.length) return send();
    const edited = taken.filter((name) => draft.edits.has(name)).join(", ");
    const loss = edited && ` Your unsaved edits to ${edited} are lost too.`;
    confirm(
      `Replace ${taken.join(", ")}?`,
      `The upload overwrites the draft's copy.${loss}`,
      "Replace",
      send,
    );
  }

  function discard() {
    const { name } = current;
    const text = "The file goes back to what is saved.";
    confirm(`Discard your edits to ${name}?`, text, "Discard", () => draft.discard(name), redraw);
  }

  function remove() {
    const { name } = current;
    if (!draft.saved.files.some((file) => file.path === name)) return discard();
    const text = "It leaves the draft. Releases keep their copy.";
    confirm(`Delete ${name}?`, text, "Delete", () => replace({ files: { [name]: null } }));
  }

  function saveOnCtrlS(event) {
    if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    saver.click();
  }

  const checkSoon = debounce(400, () => signal.aborted || check());
  box.addEventListener("input", () => {
    draft.type(current.name, box.value, current.base);
    showFiles();
    checkSoon();
  });
  addEventListener("keydown", saveOnCtrlS, { signal });
  await open([...draft.edits.keys()][0]);
  showConflicts();
  showVerdict(draft.saved);
  if (draft.edits.size) checkSoon();
  const pane = h("div", h(".bar", title, state, discarder, saver, remover), box, binary, none);
  return { save, node: h(".head", conflicts, h(".card.editor", list, pane, picker), verdict) };
}
