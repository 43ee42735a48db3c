// A dialog in which a person agrees to an agent's terms. If the terms change meanwhile, it shows the new ones.

import { h } from "../dom.js";
import { credits } from "../words.js";
import { changeTable, notice } from "./blocks.js";
import { stop } from "./controls.js";

/**
 * `offer` has `terms`. `read()` gives the offer as it is now, and `send(offer, values)` agrees to it.
 * `open(offer, warning, submit)` opens the dialog and returns it. `gone()` is called if nothing is on offer.
 */
export function askConsent(offer, steps, warning) {
  const { open, read, send, gone } = steps;

  async function submit(values) {
    try {
      return await send(offer, values);
    } catch (error) {
      const latest = error.status === 409 && (await read());
      if (!latest || latest.terms?.digest === offer.terms.digest) throw error;
      asked.close();
      if (latest.terms) askConsent(latest, steps, changedTerms(offer.terms, latest.terms));
      else await gone();
      return stop();
    }
  }

  const asked = open(offer, warning, submit);
}

function changedTerms(before, now) {
  const describe = ({ price, agents }) => ({
    Price: price ? credits(price) : "Free",
    ...Object.fromEntries(
      agents.flatMap(({ address, version, tools }) => [
        [address, version],
        ...tools.filter((tool) => tool.version).map((tool) => [tool.id, tool.version]),
      ]),
    ),
  });
  const [was, is] = [describe(before), describe(now)];
  const changes = Object.keys(is)
    .filter((label) => was[label] !== is[label])
    .map((label) => ({ label, before: was[label], now: is[label] }));
  const body = [h("strong", "This changed while you were reading. Look again."), changeTable(changes)];
  return h(".changed-elsewhere", { tabindex: -1, autofocus: true }, notice("warn", body));
}
