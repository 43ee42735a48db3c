// Buttons, fields, forms and dialogs. Each shows that it is busy, and what went wrong.
//
// Make every form with `form` or `ask`, which keep what is typed until it is sent or thrown away. Give a secret
// the type "password", or NOT_KEPT from fields.js. To change something that exists, see edits.js.

import { api, Problem, withQuery } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { remedyLink } from "../remedies.js";
import { actions, changeTable, message, notice, problemList } from "./blocks.js";
import { keepFields } from "./fields.js";
import { icon } from "./icons.js";

export function toast(text, tone) {
  const note = h(".toast", { class: tone, onclick: () => note.remove() }, message(text));
  fill(document.getElementById("toasts"), note);
  setTimeout(() => note.remove(), tone ? 10_000 : 3500);
}

export const refusal = (detail) => new Problem(400, { detail });

/** Ends an action with no message, as when the person has called it off. */
export function stop() {
  throw new DOMException("The action was stopped.", "AbortError");
}

export const explained = (error) =>
  notice(
    "bad",
    error.problems?.length ? problemList(error.problems) : error.message,
    remedyLink(error.remedy),
  );

/** Runs `action` unless the control is busy already. It is not disabled, which would lose the focus. */
export async function attempt(control, action, onError = (error) => toast(error.message, "bad")) {
  if (control.ariaDisabled === "true") return;
  control.ariaDisabled = "true";
  try {
    await action();
  } catch (error) {
    if (error.name === "AbortError") return;
    if (!(error instanceof Problem)) reportError(error);
    onError(error);
  } finally {
    control.ariaDisabled = null;
  }
}

/** `look` is "primary", "quiet" or "danger". `label` tells it from its like, for a screen reader. */
export function button(text, action, { look, label } = {}) {
  const control = h("button.button", { type: "button", class: look, "aria-label": label }, text);
  control.addEventListener("click", () => attempt(control, action));
  return control;
}

export function iconButton(symbol, label, action, look = "quiet") {
  const control = button(icon(symbol), action, { look, label });
  control.classList.add("square");
  control.title = label;
  return control;
}

export function toggle(label, on, change) {
  const control = h("button.switch", {
    type: "button",
    role: "switch",
    "aria-label": label,
    "aria-checked": String(on),
  });
  const flip = async () => {
    await change(!on);
    control.ariaChecked = String((on = !on));
  };
  control.addEventListener("click", () => attempt(control, flip));
  return control;
}

export function field(label, control, hint) {
  control.id = newId();
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    ".field",
    h("label", { for: control.id }, label),
    control,
    hint && h("p.hint", { id: `${control.id}-hint` }, hint),
  );
}

export const input = (name, value, more) =>
  h("input", { name, value, autocomplete: "off", spellcheck: "false", autocapitalize: "off", ...more });
export const numeric = (name, value, more) => input(name, value, { type: "number", min: 0, ...more });
export const textarea = (name, value, more) => h("textarea", { name, value, rows: 3, ...more });
export const checkbox = (name, checked, label, more) =>
  h("label.check", h("input", { type: "checkbox", name, checked, ...more }), h("span", label));

/** `options` is a list of values, or maps values to labels. */
export function select(name, options, value, more) {
  const pairs = Array.isArray(options) ? options.map((option) => [option, option]) : Object.entries(options);
  return h(
    "select",
    { name, value, ...more },
    pairs.map(([key, label]) => h("option", { value: key }, label)),
  );
}

/** A text field that also offers values. */
export function suggesting(label, control, options, hint) {
  const list = h(
    "datalist",
    { id: newId() },
    options.map((value) => h("option", { value })),
  );
  control.setAttribute("list", list.id);
  const made = field(label, control, hint);
  made.append(list);
  return made;
}

export const submittedValues = (form) => Object.fromEntries(new FormData(form));

/**
 * `submit` gets the fields by name, and `then` gets its result. Whatever `submit` throws is shown in the form.
 * What is typed is kept under `name`. `close` is for a form in a dialog.
 */
export function form(fields, label, submit, options = {}) {
  const { name = `${location.pathname} ${label}`, look = "primary", beside, then, close } = options;
  const faults = h("div", { role: "alert" });
  const send = h("button.button", { class: look }, label);
  const cancel = button(close ? "Cancel" : "Discard", discard, { look: "quiet" });
  cancel.autofocus = look === "danger";
  const made = h("form.form", fields, faults, actions(send, cancel, beside));
  const kept = keepFields(made, name, (unsaved) => (cancel.hidden = !unsaved && !close));
  if (kept.restored) fill(faults, restoredNotice(kept.changedElsewhere(), label, cancel.textContent));

  function discard() {
    kept.discard();
    fill(faults);
    close?.();
  }

  async function finish() {
    const result = await kept.saving(() => submit(submittedValues(made)));
    close?.();
    await then?.(result);
  }

  /** The person may have closed the dialog or left the page while the request was on its way. */
  function showFault(error) {
    if (made.isConnected) fill(faults, explained(error));
    else toast(`"${label}" did not work. ${error.message}`, "bad");
  }

  made.addEventListener("submit", (event) => {
    event.preventDefault();
    fill(faults);
    attempt(send, finish, showFault);
  });
  return made;
}

function restoredNotice(changes, sendLabel, cancelLabel) {
  if (!changes.length) return h("p.hint", "This holds what you typed earlier, which is not saved yet.");
  const choice = `"${sendLabel}" applies only what you changed. "${cancelLabel}" leaves it as it is now.`;
  const body = [h("strong", "This was changed elsewhere."), changeTable(changes), h("p", choice)];
  return h(".changed-elsewhere", { tabindex: -1 }, notice("warn", body));
}

/** `body` is given the function that closes it. */
export function dialog(title, body) {
  const id = newId();
  const made = h("dialog", { "aria-labelledby": id, onclose: () => made.remove() });
  const close = () => made.close();
  fill(made, h("h2", { id }, title), body(close), iconButton("close", "Close", close));
  document.body.append(made);
  made.showModal();
  return made;
}

/** A form in a dialog. Cancel throws its input away. Closed in any other way, it opens with the input again. */
export function ask(title, fields, label, submit, then, options) {
  const name = `${location.pathname} ${title}`;
  return dialog(title, (close) => form(fields, label, submit, { name, then, close, ...options }));
}

export const confirm = (title, text, label, action, then) =>
  ask(title, h("p", text), label, action, then, { look: "danger" });

/** Gives the one of `choices` that the person pressed, or null. */
export function choose(title, body, choices) {
  return new Promise((resolve) => {
    const answer = (text, value, look) => button(text, () => made.close(value), { look });
    const buttons = [...choices.map((text) => answer(text, text)), answer("Not now", "", "quiet")];
    buttons.at(-1).autofocus = true;
    const made = dialog(title, () => h(".form", body, actions(buttons)));
    made.addEventListener("close", () => resolve(made.returnValue || null));
  });
}

export function copyable(label, value) {
  const box = input(null, value, {
    readonly: true,
    class: "mono",
    "aria-label": label,
    onfocus: () => box.select(),
  });
  const copy = async () => {
    box.select();
    const copied = await navigator.clipboard?.writeText(value).then(
      () => true,
      () => false,
    );
    fill(control, copied ? "Copied" : "Press Ctrl+C");
  };
  const control = button("Copy", copy);
  return h(".joined", box, control);
}

export function showOnce(title, text, secret) {
  const done = (close) => actions(button("Done", close, { look: "primary" }));
  dialog(title, (close) =>
    h(
      ".form",
      h("p", text),
      copyable(title, secret),
      notice("warn", "Copy it now. It is not shown again."),
      done(close),
    ),
  );
}

/** A list that the API gives a page at a time. */
export async function paged(url, line, none, { client = api, tag = "ul.rows" } = {}) {
  // A search looks only so far in each request, so a page may be empty and still have a next.
  async function read(cursor) {
    const found = await client.get(withQuery(url, { cursor }));
    return found.items.length || !found.next ? found : read(found.next);
  }
  let page = await read();
  if (!page.items.length) return none;
  const list = h(tag, page.items.map(line));
  const more = button("Show more", async () => {
    page = await read(page.next);
    list.append(...page.items.map(line));
    more.hidden = !page.next;
  });
  more.hidden = !page.next;
  return h(".paged", list, more);
}
