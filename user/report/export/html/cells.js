// The cells of time that the tables share.
import { data, toSeconds } from "./data.js";
import { barCell, counted, duration, make, percent } from "./dom.js";

export const cpuText = (samples) =>
  `${duration(toSeconds(samples))}, ${counted(samples, "sample")}`;

// The text is a share of `whole`. The bar is full at `longest`.
export function cpuCell(className, samples, whole, longest) {
  return barCell(className, percent(samples, whole), samples / longest, cpuText(samples));
}

// `name` is "wait" or "idle".
export function waitCell(cost, name, longest) {
  const causes = (cost.causes ?? [])
    .map((seconds, cause) => seconds && `${data.waits[cause]}: ${duration(seconds)}`)
    .filter(Boolean);
  const title = name === "idle" ? "no work to do" : causes.join("\n");
  return barCell("wait", cost[name] ? duration(cost[name]) : "", cost[name] / longest, title);
}

// The first of the items that measure the most.
export const best = (items, measure) =>
  items.reduce((most, item) => (measure(item) > measure(most) ? item : most), items[0]);

export const greatest = (items, measure) =>
  items.reduce((most, item) => Math.max(most, measure(item)), 0);

// Each heading is its column's class and its text.
export function codeTable(headings, rows) {
  const cells = headings.map(([className, text]) => make("th", className, text));
  const body = make("tbody", "");
  for (const row of rows) body.append(row);
  return make("table", "", make("thead", "", make("tr", "", ...cells)), body);
}

// A row with no figures. It has every column, as a narrow page hides some of them by class.
export function asideRow(headings, ...content) {
  const blanks = headings.slice(0, -1).map(([className]) => make("td", className));
  return make("tr", "aside", ...blanks, make("td", "", ...content));
}
