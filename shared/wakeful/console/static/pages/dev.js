// `wakeful dev`: the chat, beside the agent's set-up. Both follow the folder as it is edited.

import { api, path, withQuery } from "../api.js";
import { fill, h, keepingFocus } from "../dom.js";
import { avatar, badge, notice, problemList } from "../parts/blocks.js";
import { button, toast } from "../parts/controls.js";
import { modelPicker } from "../parts/models.js";
import { chat } from "../run/chat.js";
import { installLine } from "../run/line.js";
import { repeat } from "../time.js";
import { setupPanel } from "./dev/setup.js";

const POLL = 700;

export default async function devPage({ query, signal }) {
  const state = h("span", { role: "status" });
  const alerts = h(".alerts", { role: "alert" });
  const aside = h("aside.stack.loose", { "aria-label": "Set-up" });
  const picker = { node: h("span") };
  let setup, seen, offered;

  /** Gives true if the folder has been loaded again since the last time. */
  async function update() {
    const picked = picker.value?.();
    let triggers;
    try {
      setup = await api.get(withQuery("dev/setup", { picked }));
      triggers = await api.all(path`v1/installs/${setup.install}/triggers`);
    } catch (error) {
      seen = null;
      fill(state, badge("Offline", "bad"));
      const silent = "`wakeful dev` does not answer. Start it again, and this page carries on.";
      fill(alerts, notice("bad", error.status === 409 ? error.message : silent));
      throw error;
    }
    const before = seen;
    const { missing_key, sync_problems, ...folder } = setup;
    seen = {
      revision: setup.revision,
      panel: JSON.stringify([folder, triggers]),
      alerts: JSON.stringify([setup, picked]),
    };
    if (before?.alerts !== seen.alerts) {
      fill(state, stateBadge(setup));
      fill(alerts, trouble(setup, picked ?? setup.runs_on));
    }
    if (before?.panel === seen.panel) return false;
    const panel = await setupPanel(setup, triggers, update);
    keepingFocus(aside, () => fill(aside, panel));
    const offer = JSON.stringify([setup.models, setup.runs_on]);
    if (offer !== offered) {
      offered = offer;
      const { node, value } = await modelPicker(setup.install, setup.models, setup.runs_on);
      fill(picker.node, node);
      picker.value = value;
    }
    return Boolean(before) && before.revision !== setup.revision;
  }

  await update();
  repeat(
    POLL,
    signal,
    async () => (await update()) && !setup.problems.length && toast("Reloaded from the folder."),
  );
  const name = setup.agent.split("/")[1];
  const greeting = [
    avatar(setup.agent),
    h("h2", `Try ${name}`),
    h("p", "It runs as a release would. Save AGENT.md in your editor, and the next message uses it."),
  ];
  const talk = await chat({
    line: installLine(setup.install),
    name,
    greeting,
    picker,
    address: ".",
    wanted: query.get("conversation"),
    signal,
  });
  const bench = h(".bench", h(".talk", alerts, talk), aside);
  const swap = button("Set-up", () => fill(swap, bench.classList.toggle("setting-up") ? "Chat" : "Set-up"));
  swap.classList.add("pane-switch");
  const strip = h(
    "header.strip",
    avatar(setup.agent),
    h("h1.grow", { title: setup.folder }, setup.agent),
    state,
    swap,
  );
  return { title: setup.agent, layout: "full", body: [strip, bench] };
}

function stateBadge({ problems, sync_problems }) {
  if (problems.length) return badge("Has problems", "bad");
  return sync_problems.length ? badge("Not in sync", "warn") : badge("Live", "good");
}

function trouble({ problems, sync_problems, missing_key }, model) {
  const unsynced = h("p", h("strong", "The agent does not see all of the workspace's folder."));
  const kept = h("p", h("strong", "The folder does not load. The last good version keeps running."));
  const key = `${model} needs a key. Set \`${missing_key}\` in your shell and start \`wakeful dev\` again, or pick another model.`;
  return [
    problems.length && notice("bad", [kept, problemList(problems)]),
    sync_problems.length && notice("warn", [unsynced, sync_problems.slice(0, 5).map((text) => h("p", text))]),
    missing_key && notice("warn", key),
  ];
}
