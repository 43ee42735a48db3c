// A run, as a line of a list.

import { path } from "../api.js";
import { cost } from "../words.js";
import { avatar, badge, dotted, row, status, time } from "./blocks.js";
import { programOf } from "./programs.js";

const UNFINISHED = { queued: "Waiting its turn", running: "Working", waiting: "Waiting for an answer" };

/** The first line of Markdown, without its marks. A leading - or > stays, since it may belong to a number. */
export const gist = (text) =>
  text
    .trim()
    .split("\n")[0]
    .replace(/^#{1,6} +/, "")
    .replace(/(\*\*|`+)(\S|\S.*?\S)\1/g, "$2")
    .replace(/\[([^\]]*)\]\([^)]*\)/g, "$1")
    .slice(0, 200);

export function runTitle(run) {
  const said = (run.status === "success" ? run.reply : run.error)?.trim();
  return said ? gist(said) : (UNFINISHED[run.status] ?? "Nothing to say");
}

/** With the user's `installs`, the line names its agent. */
export function runRow(run, installs) {
  const install = installs?.find((own) => own.id === run.install && own.agent === run.agent);
  const cause = run.trigger ?? programOf(run.install) ?? (run.parent ? "handed on" : "chat");
  return row({
    href: path`runs/${run.id}`,
    lead: installs && avatar(run.agent, install?.icon),
    title: runTitle(run),
    about: dotted(installs && (install?.name ?? run.agent), cause, time(run.created_at)),
    end: [run.dry_run && badge("Dry run"), run.usage.usd && cost(run.usage), status(run.status)],
  });
}
