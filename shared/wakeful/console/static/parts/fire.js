// Firing a trigger by hand. A webhook is asked for its payload first.

import { api, path } from "../api.js";
import { go } from "../router.js";
import { ask, button, checkbox, field, textarea, toast } from "./controls.js";

const payloads = new Map(); // The last one that was sent to each webhook.

export const triggerAddress = (install, name) => path`v1/installs/${install}/triggers/${name}`;

/**
 * A button that fires it, and one for a dry run, which a webhook offers beside its payload instead.
 * A wake opens its timeline. `then` runs if nothing woke.
 */
export const fireButtons = (install, trigger, then) =>
  (trigger.takes === "deliveries" ? [false] : [false, true]).map((dry_run) => fireButton(install, trigger, dry_run, then));

function fireButton(install, { name, takes, words }, dry_run, then) {
  const address = `${triggerAddress(install, name)}/run`;
  const show = async (occurrence) => {
    if (occurrence.run_id) return go(path`runs/${occurrence.run_id}`);
    toast(occurrence.detail, occurrence.outcome === "failed" ? "bad" : undefined);
    await then?.();
  };
  const deliver = () => {
    const box = textarea("payload", payloads.get(address) ?? '{\n  "hello": "world"\n}', {
      rows: 9,
      class: "mono",
      spellcheck: "false",
    });
    const send = ({ payload, dry }) =>
      api.post(address, { payload, dry_run: Boolean(dry) }).finally(() => payloads.set(address, payload));
    ask(
      `Send a payload to ${name}`,
      [
        field("Payload", box, "JSON or any text. The agent reads it as data."),
        checkbox("dry", false, "Dry run: only show what the wake would change"),
      ],
      "Send",
      send,
      show,
    );
  };
  const text = dry_run ? "Dry run" : words.fire;
  return button(text, takes === "deliveries" ? deliver : () => api.post(address, { dry_run }).then(show), {
    label: `${text}: ${name}`,
  });
}
