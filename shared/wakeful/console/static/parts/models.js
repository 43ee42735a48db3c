// Picking a model, among those that an agent's `models` allows.

import { api } from "../api.js";
import { fill, h } from "../dom.js";
import { ask, attempt, field, input } from "./controls.js";

const OTHER = "other";
let menus;

export function loadMenus() {
  menus ??= api.get("menus").catch((error) => {
    menus = null;
    throw error;
  });
  return menus;
}

/**
 * A <select> that starts on `current`, and stays there if `onPick` throws.
 * In the mode "all" it also takes an id that is on no list.
 */
export async function modelSelect(models, current, onPick) {
  const open = models.mode === "all";
  const listed = open ? (await loadMenus()).models : [];
  const control = h("select", { name: "model", "aria-label": "Model", disabled: models.mode === "default" });

  function show() {
    const named = new Set([models.default, ...models.available, current]);
    const option = (id) => h("option", { value: id }, id);
    const others = listed.filter((id) => !named.has(id)).map(option);
    const another = open && h("option", { value: OTHER }, "Another model…");
    fill(
      control,
      [...named].map(option),
      another,
      others.length && h("optgroup", { label: "With a key" }, others),
    );
    control.value = current;
  }

  async function pick(id) {
    await onPick?.(id);
    current = id;
    show();
  }

  control.addEventListener("change", () => {
    if (control.value !== OTHER) return attempt(control, () => pick(control.value)).then(show);
    control.value = current;
    const id = input("id", "", {
      required: true,
      pattern: "\\s*[\\w\\-]+:.+",
      placeholder: "provider:model",
    });
    ask(
      "Another model",
      field("Model", id, "Its provider, a colon, and its name there."),
      "Use it",
      (values) => pick(values.id.trim()),
      null,
      { name: `${location.pathname} ${control.ariaLabel}` }, // The dev page has two of these menus.
    );
  });
  show();
  return control;
}

/** For a chat. Until the person picks one the server chooses, and a pick lasts as long as the tab. */
export async function modelPicker(install, models, current, onPick) {
  const key = `model ${install} ${JSON.stringify([models, current])}`;
  const value = () => sessionStorage.getItem(key) ?? undefined;
  const node = await modelSelect(
    { ...models, available: [current, ...models.available] },
    value() ?? current,
    (id) => {
      sessionStorage.setItem(key, id);
      onPick?.(id);
    },
  );
  return { node, value };
}
