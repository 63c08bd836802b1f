// Who holds memory, and RSS over time. These are of the whole report, whatever is selected.
import { data } from "./data.js";
import { byId, counted, make, themeValue } from "./dom.js";
import { codeOf, placeLink } from "./overview.js";

const curve = data.memory?.curve ?? [];
const highest = curve.reduce((most, [, bytes]) => Math.max(most, bytes), 0);

const sizeText = (bytes) =>
  bytes < 999.5e6 ? `${Math.round(bytes / 1e6)} MB` : `${(bytes / 1e9).toFixed(1)} GB`;

// The peak and kept texts of one function's lines, by "source:line".
export function heldLines(fn) {
  const lines = (data.memory?.lines ?? []).filter(([owner]) => owner === fn);
  return new Map(lines.map(([, source, line, ...sizes]) => [`${source}:${line}`, sizes]));
}

function tableRow(row, open) {
  const hasPlace = row.function !== null;
  const what = hasPlace ? [...placeLink(row, open), codeOf(row)] : [row.label ?? ""];
  if (hasPlace && row.label) what.push(make("span", "quiet", ` (${row.label})`));
  if (row.growth) what.push(make("b", "", ` ${row.growth}`));
  const sizes = [row.peak, row.kept].map((size) => make("td", "bytes", size));
  return make("tr", "", ...sizes, make("td", "text", ...what));
}

// `open` is called with a site.
export function showMemory(open) {
  if (!data.memory) return;
  const { rows, doubts, processes, wasKilled } = data.memory;
  byId("memory-card").hidden = false;
  byId("memory-scope").textContent = [
    wasKilled && "A process was killed for lack of memory. What it kept is what it held then.",
    processes > 1 && `Summed over ${counted(processes, "process", "es")}, each at its own peak.`,
  ]
    .filter(Boolean)
    .join(" ");
  byId("memory").tBodies[0].append(...rows.map((row) => tableRow(row, open)));
  byId("memory-card").append(...doubts.map((doubt) => make("p", "quiet", doubt)));
}

// For the timeline's tip: the most within a stretch of time, or false.
export function rssText(start, end) {
  const within = curve.filter(([time]) => start <= time && time <= end);
  return within.length > 0 && `RSS: up to ${sizeText(Math.max(...within.map(([, at]) => at)))}`;
}

// Draws it as a line above `floor`, and returns the words for its scale.
export function drawRss(context, toX, floor) {
  if (!highest) return "";
  context.beginPath();
  for (const [time, bytes] of curve)
    context.lineTo(toX(time), floor - (bytes / highest) * (floor - 2));
  context.strokeStyle = themeValue("--ink");
  context.lineWidth = 1.5;
  context.stroke();
  return `, RSS line ${sizeText(highest)}`;
}
