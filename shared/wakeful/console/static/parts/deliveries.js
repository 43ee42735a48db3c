// All the outside data that woke a run. The run's prompt shows only as much as fits.

import { api, path } from "../api.js";
import { h } from "../dom.js";
import { bytes } from "../words.js";
import { actions, dotted, row, section, time } from "./blocks.js";
import { button, dialog, paged } from "./controls.js";
import { argumentList, textBox } from "./exact.js";

const MAX_SHOWN_BYTES = 1_000_000;

/** Null for a run that no webhook or watch woke. */
export async function deliveries(run) {
  if (!run.trigger) return null;
  const address = path`v1/runs/${run.id}/deliveries`;

  async function open({ id, headers, size }, title) {
    const href = address + path`/${id}`;
    const text = size <= MAX_SHOWN_BYTES ? await (await api.send("GET", href)).text() : null;
    const body =
      text === null || text.includes("\0")
        ? h("p.none", "This is too large to show here, or it is not text.")
        : textBox(text, title);
    const save = h("a.button", { href, download: "" }, "Download");
    dialog(title, () =>
      h(".form", Object.keys(headers).length && argumentList(headers), body, actions(save)),
    );
  }

  let listed = 0;
  function line(delivery) {
    const isFile = delivery.id.includes(".");
    const title = isFile ? delivery.id : `Delivery ${++listed}`; // Numbered as the prompt numbers them.
    return row({
      title,
      about: dotted(time(delivery.received_at), delivery.media_type, bytes(delivery.size)),
      end: button("Open", () => open(delivery, title), { label: `Open ${title}` }),
    });
  }

  const list = await paged(`${address}?limit=10`, line, null);
  return list && section("What it received", {}, list);
}
