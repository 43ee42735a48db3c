// Changing something that exists, which somebody else may have changed since it was drawn.
//
// The API gives such a record a `revision`, and answers 409 to a request that carries an older one
// (registry/revisions.py). The page then shows what changed, and the person chooses.
//
// A form that edits a record is `editForm(label, edit, then)` or `editDialog(title, edit, then)`, with:
//   address   where the changes are sent by PATCH, and the record is read again
//   record    as it is on screen
//   fields    (record) => the form's fields
//   body      (values, record) => the request for all of the fields. Only the parts that changed are sent.
//   whole     optional: the keys of `body` that the API replaces instead of merging
//   read      optional: () => the record, if `address` has no GET
//
// Any other action on a record goes through `actOn`.

import { api } from "../api.js";
import { h } from "../dom.js";
import { refresh } from "../router.js";
import { changeTable } from "./blocks.js";
import { choose, dialog, form, stop, submittedValues } from "./controls.js";

export function editForm(label, edit, then, look) {
  return formFor(edit, label, { name: `${edit.address} ${label}`, then, look });
}

export function editDialog(title, edit, then) {
  dialog(title, (close) => formFor(edit, "Save", { name: `${edit.address} ${title}`, then, close }));
}

function formFor(edit, label, options) {
  const { address, record, fields, body = (values) => values, whole = [] } = edit;
  const { read = () => api.get(address) } = edit;
  const before = body(submittedValues(h("form", fields(record))), record);

  async function save(values) {
    const changes = changedParts(before, body(values, record), whole);
    if (!Object.keys(changes).length) return record;
    try {
      return await api.patch(address, { ...changes, revision: record.revision });
    } catch (error) {
      // The new form gets the typed input back, and lists the fields that changed. With none, it saves.
      const redrawn = formFor({ ...edit, record: await newerRecord(error, record, read) }, label, options);
      made.replaceWith(redrawn);
      const warning = redrawn.querySelector(".changed-elsewhere");
      if (warning) warning.focus();
      else redrawn.requestSubmit();
      return stop();
    }
  }

  const made = form(fields(record), label, save, options);
  return made;
}

/** A JSON merge patch, as in RFC 7396: a key that is gone is null. */
function changedParts(before, after, whole = []) {
  const isObject = (value) => value?.constructor === Object;
  const changes = {};
  for (const key of Object.keys({ ...before, ...after })) {
    const [was, now] = [before[key], after[key]];
    if (JSON.stringify(was) === JSON.stringify(now)) continue;
    const merges = isObject(was) && isObject(now) && !whole.includes(key);
    changes[key] = merges ? changedParts(was, now) : (now ?? null);
  }
  return changes;
}

/**
 * Calls `send(revision)`. `describe(record)` gives the facts that the action rests on, as texts by label.
 * If one of them has changed, the person is asked before the action is sent again.
 */
export async function actOn({ record, read, describe }, send) {
  try {
    return await send(record.revision);
  } catch (error) {
    const latest = await newerRecord(error, record, read);
    const [before, now] = [describe(record), describe(latest)];
    const changes = Object.keys(now)
      .filter((label) => before[label] !== now[label])
      .map((label) => ({ label, before: before[label], now: now[label] }));
    if (changes.length && !(await choose("This was changed elsewhere", changeTable(changes), ["Go ahead"]))) {
      for (const open of document.querySelectorAll("dialog")) open.close();
      await refresh();
      stop();
    }
    return actOn({ record: latest, read, describe }, send);
  }
}

/** The record as it is now, if `error` was the refusal of an old revision. Any other error is thrown again. */
export async function newerRecord(error, record, read) {
  const latest = error.status === 409 && (await read());
  if (!latest || latest.revision === record.revision) throw error;
  return latest;
}
