// The files that a call or a turn wrote, each as its run left it.

import { button } from "../parts/controls.js";
import { producedFile } from "../parts/files.js";

const WORKSPACE = "/workspace/";
const AT_ONCE = 30; // A call may write thousands, and each picture among them is loaded.

export function producedFiles(paths, run, options) {
  const [line, signal] = [{ ...options.line, files: { run } }, options.signal];
  const own = paths.filter((path) => path.startsWith(WORKSPACE));
  const rest = own.slice(AT_ONCE);
  const showRest = () => more.replaceWith(...producedFiles(rest, run, options));
  const more = button(`Show more files (${rest.length} left)`, showRest, { look: "quiet" });
  const shown = own.slice(0, AT_ONCE).map((path) => producedFile(line, path.slice(WORKSPACE.length), signal));
  return rest.length ? [...shown, more] : shown;
}
