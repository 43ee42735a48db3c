// Line icons on a grid of 24.

import { h, svg } from "../dom.js";

const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const PATHS = {
  agents: "M7 17a5 5 0 0 1 10 0M3 17h18M7 21h10M12 5v3M4.5 9l2 2M19.5 9l-2 2",
  inbox: "M4 13l2.5-8h11l2.5 8v6H4zM4 13h5l1 2.5h4l1-2.5h5",
  activity: "M3 12h4l3-7 4 14 3-7h4",
  catalogue: "M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z",
  creations: "M4 20l1-5L16 4l4 4L9 19zM13.5 6.5l4 4",
  settings: `M4 7h8M18 7h2M4 17h2M12 17h8${circle(15, 7, 3)}${circle(9, 17, 3)}`,
  chat: "M4 5h16v12h-9l-4 4v-4H4z",
  files: "M3 6h6l2 2.5h10V19H3z",
  file: "M6 3h8l4 4v14H6zM13 3v5h5",
  schedule: `${circle(12, 12, 8.5)}M12 7.5V12l3 2`,
  webhook: "M13 3L5 13.5h6L10.5 21 19 10.5h-6.5z",
  watch: `M2.5 12c5-8.5 14-8.5 19 0-5 8.5-14 8.5-19 0${circle(12, 12, 2.5)}`,
  tool: "M5 7l5 5-5 5M13 17h6",
  shield: "M12 3l7.5 3v6c0 4.5-3.5 7.5-7.5 9-4-1.5-7.5-4.5-7.5-9V6z",
  search: `${circle(11, 11, 6.5)}M16 16l4.5 4.5`,
  attach: "M18 8v7a6 6 0 0 1-12 0V7a4 4 0 0 1 8 0v8a2 2 0 0 1-4 0V8",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M6 6h12v12H6z",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6L6 18",
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  up: "M6 15l6-6 6 6",
  down: "M6 9l6 6 6-6",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  history: "M4 6h16M4 12h16M4 18h10",
};

export const icon = (name) =>
  svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));

export const mark = () => h("img.mark", { src: new URL("../mark.svg", import.meta.url), alt: "" });
