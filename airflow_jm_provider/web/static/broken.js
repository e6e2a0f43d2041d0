// Notices about files that do not load.
import { count, h, prose } from "./dom.js";
import { externalLink } from "./host.js";

/** A notice that unfolds into the file's errors, each with its line. */
export function brokenFile({ file, errors, editUrl }, open = false) {
  const line = ({ line, column, message, source }) =>
    h("div", h("p", line > 0 && [h("code", `${line}:${column}`), " "], prose(message)), source && h("pre", `${source}\n${" ".repeat(column - 1)}^`));
  const summary = h("summary", { "data-key": `summary ${file}` }, h("strong", file), ` is not loaded: ${count(errors.length, "error")}`);
  return h("details.notice.error", { open, "data-key": file }, summary, errors.map(line), editUrl && externalLink(editUrl, "Edit"));
}

/** A notice for each file. More than two are folded into one line, to leave room for the view. */
export function brokenFiles(files, open = false) {
  const each = files.map((file) => brokenFile(file, open));
  const summary = h("summary", { "data-key": "summary of broken files" }, h("strong", count(files.length, "file")), " are not loaded");
  return files.length > 2 ? h("details.notice.error.files", { "data-key": "broken files" }, summary, each) : each;
}
