// What report/export/html.c put in the page.
import { byId } from "./dom.js";

export function showFailure({ message }) {
  byId("title").textContent = "";
  byId("report").hidden = true;
  byId("failure").hidden = false;
  byId("failure").textContent =
    `This report cannot be shown. The file may be cut short, or the browser older than 2023. (${message})`;
}

// Until the page has started.
window.addEventListener("error", showFailure);

export const data = JSON.parse(byId("data").textContent);

// A site is a line of a function, or with line 0 the function alone.
export const sites = data.sites.map(([fn, source, line]) => ({ fn, source, line }));
export const siteFunctions = Uint32Array.from(sites, (site) => site.fn);

export const toSeconds = (samples) => samples / data.capture.hz;

export const categoryShades = data.categories.map((name) =>
  data.shades.find((shade) => shade.name === name),
);

export const lineText = ({ source, line }) => data.sources[source]?.lines[line];

export const baseName = (path) => path.slice(path.lastIndexOf("/") + 1);

export const placeName = ({ source, line }) => `${data.sources[source].short}:${line}`;

// The function's source file, or else its binary.
export function filePath(fn) {
  const { source, object } = data.functions[fn];
  return data.sources[source]?.path ?? object ?? "";
}
