// The page where a person can carry out the remedy that comes with one of the API's problems.

import { h } from "./dom.js";
import { isDev } from "./routes.js";

const PAGES = {
  list_installs: ["See your agents", () => "."],
  list_runs: ["See your runs", () => "activity"],
  list_creations: ["See your creations", () => "creations"],
  list_tokens: ["See your tokens", () => "settings/account"],
  list_channels: ["See your channels", () => "settings"],
  list_connections: ["See your connections", () => "settings"],
  connect: ["See your connections", () => "settings"],
  buy: ["Open its page", (address) => `agents/${address}`],
};

/** Null if the console has no page for this remedy. */
export function remedyLink(remedy) {
  if (isDev || !Object.hasOwn(PAGES, remedy?.action)) return null;
  const [label, address] = PAGES[remedy.action];
  return h("a.button", { href: address(remedy.subject) }, label);
}
