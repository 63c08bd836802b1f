// The cells of time that the tables share.
import { toSeconds, waitCauses } from "./data.js";
import { barCell, counted, duration, make, percent } from "./dom.js";

export const cpuText = (samples) =>
  `${duration(toSeconds(samples))}, ${counted(samples, "sample")}`;

// The text is a share of `whole`. The bar is full at `longest`.
export function cpuCell(className, samples, whole, longest) {
  return barCell(className, percent(samples, whole), samples / longest, cpuText(samples));
}

export function waitCell(cost, longest) {
  const causes = (cost.causes ?? [])
    .map((seconds, cause) => seconds && `${waitCauses[cause]}: ${duration(seconds)}`)
    .filter(Boolean);
  const text = cost.wait ? duration(cost.wait) : "";
  return barCell("wait", text, cost.wait / longest, causes.join("\n"));
}

export const greatest = (items, measure) =>
  items.reduce((most, item) => Math.max(most, measure(item)), 0);

// The last heading is that of a column of text.
export function codeTable(headings, rows) {
  const cells = headings.map((text, i) =>
    make("th", i === headings.length - 1 ? "text" : "", text),
  );
  const body = make("tbody", "");
  for (const row of rows) body.append(row);
  return make("table", "", make("thead", "", make("tr", "", ...cells)), body);
}

// A row with no figures, whose text stands in the last of `columns`.
export function asideRow(columns, ...content) {
  const blank = make("td", "");
  blank.colSpan = columns - 1;
  return make("tr", "aside", blank, make("td", "", ...content));
}
