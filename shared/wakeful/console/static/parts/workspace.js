// The files that an agent keeps between runs.

import { refresh } from "../router.js";
import { installLine } from "../run/line.js";
import { bytes } from "../words.js";
import { actions, dotted, empty, row, rows, time } from "./blocks.js";
import { button, confirm, iconButton } from "./controls.js";
import { fileAddress, openFile } from "./files.js";
import { icon } from "./icons.js";

export async function workspace(install, signal) {
  const line = installLine(install);
  const { items } = await line.client.get(`${line.base}/files`);
  if (!items.length)
    return empty(
      "files",
      "The workspace is empty",
      "Files that the agent writes are kept here from one run to the next. They are its memory.",
    );

  const remove = (name) =>
    confirm(
      `Delete ${name}?`,
      "The agent loses what it kept in this file.",
      "Delete",
      () => line.client.delete(fileAddress(line, name)),
      refresh,
    );
  const entry = ({ path: name, size, modified_at }) =>
    row({
      lead: icon("file"),
      title: name,
      about: dotted(bytes(size), time(modified_at)),
      end: actions(
        button("Open", () => openFile(line, name, signal), { label: `Open ${name}` }),
        iconButton("bin", `Delete ${name}`, () => remove(name)),
      ),
    });
  return rows(items.map(entry));
}
