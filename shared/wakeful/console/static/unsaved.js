// What a person has typed and not saved. It outlives Back, a reload and an expired sign-in.
//
//   const kept = unsaved("note for @ada/poet");
//   kept.get();  kept.set(anyJson);  kept.clear();
//
// `form` and `ask` do this for their fields, so only a control outside a form needs it. Never set a secret.
// Input belongs to one tab and one user. It is deleted when they sign out, or somebody else signs in.

// One origin may serve several consoles: under two prefixes, or for one dev folder after another.
const PREFIX = `unsaved ${document.baseURI} ${document.documentElement.dataset.folder} `;
const entries = new Map(
  Object.entries(sessionStorage)
    .filter(([key]) => key.startsWith(PREFIX))
    .map(([key, text]) => [key, JSON.parse(text)]),
);
let userPrefix;

/** With `warn`, the browser asks before it closes the tab, whichever page is on show by then. */
export function unsaved(name, { warn = false } = {}) {
  const key = userPrefix + name;

  function set(value) {
    entries.set(key, { value, warn });
    try {
      sessionStorage.setItem(key, JSON.stringify(entries.get(key)));
    } catch {
      // The storage is full. The input lasts until a reload, so the browser must ask before one.
      sessionStorage.removeItem(key);
      entries.set(key, { value, warn: true });
    }
  }

  return { get: () => entries.get(key)?.value, set, clear: () => remove(key) };
}

/** `user` is null for a visitor, and after a sign-in has expired. Then the last user's input waits unseen. */
export function keepInputFor(user) {
  userPrefix = `${PREFIX}${user?.id ?? "visitor"} `;
  if (user) [...entries.keys()].filter((key) => !key.startsWith(userPrefix)).forEach(remove);
}

export const hasUnsavedWork = () => [...entries.values()].some((entry) => entry.warn);
export const discardAllInput = () => [...entries.keys()].forEach(remove);

function remove(key) {
  entries.delete(key);
  sessionStorage.removeItem(key);
}

addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
