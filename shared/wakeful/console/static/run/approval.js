// A call that waits for a person, with all of its arguments in view.

import { path } from "../api.js";
import { h } from "../dom.js";
import { countApprovals } from "../frame.js";
import { actions, dotted } from "../parts/blocks.js";
import { button, input } from "../parts/controls.js";
import { argumentList } from "../parts/exact.js";
import { icon } from "../parts/icons.js";
import { unsaved } from "../unsaved.js";
import { when } from "../words.js";

export function approvalCard({ id, tool, arguments: values, lapses_at }, { line, source, then }) {
  const kept = unsaved(`reason for ${id}`);
  const reason = input("reason", kept.get(), {
    oninput: () => (reason.value ? kept.set(reason.value) : kept.clear()),
    placeholder: "Reason, if you refuse",
    "aria-label": "Reason, if you refuse",
    maxlength: 4000,
  });
  const answer = (approved) => async () => {
    await line.client.post(line.root + path`/approvals/${id}`, {
      approved,
      reason: (!approved && reason.value.trim()) || null,
    });
    kept.clear();
    countApprovals();
    await then?.();
  };
  const about = h("p.muted", dotted(source, `Lapses ${when(lapses_at)}`));
  return h(
    ".approval",
    { role: "group", "aria-label": `Approval for ${tool}` },
    h("header", icon("shield"), h(".grow", h("strong", "Allow ", h("code", tool), "?"), about)),
    argumentList(values),
    actions(button("Approve", answer(true), { look: "primary" }), button("Refuse", answer(false)), reason),
  );
}
