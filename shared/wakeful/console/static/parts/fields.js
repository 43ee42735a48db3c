// Keeps a form's fields in unsaved.js as they are typed, and puts them back when the form is drawn again.

import { unsaved } from "../unsaved.js";

/** Attributes for a field that must not be stored: a secret, or a consent. A password field needs none. */
export const NOT_KEPT = { "data-not-kept": true };

const KEPT = "[name]:not([type=password], [type=file], [data-not-kept])";

/** `onChange` is told whether the form holds unsaved input. */
export function keepFields(form, name, onChange) {
  const kept = unsaved(name);
  const earlier = kept.get();
  let saved = valuesOf(form);
  let firstSeen = earlier?.firstSeen ?? saved; // The saved values when the person began to type.
  const typed = () => differing(valuesOf(form), saved);

  function store() {
    const any = Object.keys(typed()).length > 0;
    if (any) kept.set({ firstSeen, typed: typed() });
    else {
      kept.clear();
      firstSeen = saved;
    }
    onChange(any);
  }

  function discard() {
    setValues(form, differing(saved, valuesOf(form)));
    kept.clear();
  }

  /** Runs `send`. Whatever is typed while it is on its way stays unsaved. */
  async function saving(send) {
    const sent = valuesOf(form);
    const result = await send();
    firstSeen = saved = sent;
    store();
    return result;
  }

  /** The fields whose saved value has changed since the person began to type. */
  function changedElsewhere() {
    const controls = Object.keys(differing(saved, firstSeen)).map((name) => controlOf(form, name));
    return controls
      .filter((control) => control && !control.matches(":disabled"))
      .map((control) => ({
        label: control.closest(".field, .check")?.querySelector("label, span").textContent ?? control.name,
        before: inWords(control, firstSeen[control.name]),
        now: inWords(control, saved[control.name]),
        yours: inWords(control, typed()[control.name]),
      }));
  }

  setValues(form, earlier?.typed ?? {});
  store();
  form.addEventListener("input", store);
  form.addEventListener("change", store);
  return { restored: Boolean(kept.get()), discard, saving, changedElsewhere };
}

const controlOf = (form, name) => [...form.querySelectorAll(KEPT)].find((control) => control.name === name);
const propertyOf = (control) => (control.type === "checkbox" ? "checked" : "value");

function valuesOf(form) {
  const controls = [...form.querySelectorAll(KEPT)];
  return Object.fromEntries(controls.map((control) => [control.name, control[propertyOf(control)]]));
}

/** One at a time and with the usual events, since a choice may show or make the fields after it. */
function setValues(form, values) {
  for (const [name, value] of Object.entries(values)) {
    const control = controlOf(form, name);
    if (!control || (control.options && !optionOf(control, value))) continue;
    control[propertyOf(control)] = value;
    for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
  }
}

const differing = (values, from) =>
  Object.fromEntries(Object.entries(values).filter(([name, value]) => value !== (from[name] ?? "")));

const optionOf = (select, value) => [...select.options].find((option) => option.value === value);

function inWords(control, value) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  return (control.options && optionOf(control, value)?.text) || value;
}
