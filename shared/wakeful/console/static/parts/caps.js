// The monthly caps that are used up, which stop an agent whatever its triggers say.

import { api, path } from "../api.js";
import { h } from "../dom.js";
import { dollars } from "../words.js";
import { notice } from "./blocks.js";

export const usedUpCaps = () => api.all("v1/me/caps");

/** The cap that stops this install, if any does. A cap with no install is the user's allowance. */
export const capOf = (caps, install) => caps.find((cap) => [null, install.id].includes(cap.install));

export function capNotice(cap) {
  if (!cap) return null;
  const [name, remedy] = cap.install
    ? ["Its budget", h("a.button", { href: path`installs/${cap.install}/info` }, "See its policy")]
    : ["Your allowance", h("a.button", { href: "settings/account" }, "See your credits")];
  const effect = "Its runs stop at once until the new month, or until that is raised.";
  return notice("bad", `${name} of ${dollars(cap.usd)} a month is used up. ${effect}`, remedy);
}
