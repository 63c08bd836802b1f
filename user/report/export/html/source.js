// A function's source, with each line's time.
import { asideRow, codeTable, cpuCell, greatest, waitCell } from "./cells.js";
import { data, lineText, placeName, sites } from "./data.js";
import { make, percent } from "./dom.js";
import { cpuOf, newCost, waitName } from "./figures.js";
import { highlight } from "./highlight.js";
import { heldLines } from "./memory.js";

const MOST_BENEATH = 5;
const NO_COST = newCost();

// The function's own text, then what was inlined from other files, then time that has no line.
function sourceLines(fn, figures) {
  const { listing = [], source: own } = data.functions[fn];
  const lines = new Map();
  for (const [source, line, filler, noCode, approximate] of listing)
    lines.set(`${source}:${line}`, { source, line, filler, noCode, approximate, cost: NO_COST });
  sites.forEach((site, number) => {
    const cost = figures.sites[number];
    if (site.fn !== fn || !(cpuOf(cost) || cost.waitTotal || cost.total)) return;
    const key = `${site.source}:${site.line}`;
    lines.set(key, { ...lines.get(key), ...site, cost, noCode: false });
  });
  const rank = ({ source, line }) => (line ? Number(source !== own) : 2);
  return [...lines.values()].sort(
    (a, b) => rank(a) - rank(b) || a.source - b.source || a.line - b.line,
  );
}

function textCell(place) {
  const text = lineText(place);
  if (text === undefined)
    return make("td", "comment", place.line ? "(no source text)" : "(no line information)");
  const code = text.trimStart();
  const indent = make("span", "indent", text.slice(0, text.length - code.length));
  if (place.filler) return make("td", "comment", indent, code);
  return make("td", "", indent, ...highlight(code, data.sources[place.source].path));
}

function lineRow(place, scale) {
  const { cost } = place;
  const user = cpuCell("user", cost.user, scale.whole, scale.cpu);
  if (place.noCode) {
    user.textContent = "–";
    user.title = "No machine code: optimised away, or merged with another line";
  }
  const number = make("td", "place", `${place.approximate ? "~" : ""}${place.line || "?"}`);
  if (place.approximate) number.title = "Mostly instructions that have no line of their own";
  const row = make("tr", "", user);
  if (data.capture.measuredSys) row.append(cpuCell("sys", cost.sys, scale.whole, scale.cpu));
  if (data.capture.measuredWaits) row.append(waitCell(cost, scale.waitName, scale.wait));
  row.append(cpuCell("total", cost.total, scale.whole, scale.total));
  const sizes = scale.held.get(`${place.source}:${place.line}`) ?? ["", ""];
  if (scale.held.size) row.append(...sizes.map((size) => make("td", "bytes", size)));
  row.append(number, textCell(place));
  Object.assign(row.dataset, { source: place.source, line: place.line, heat: scale.heat(cost) });
  return row;
}

// What a line's time went on, by name, with the hottest place in each.
function beneathTexts(place, whole) {
  const named = new Map();
  for (const [item, samples] of [...(place.cost.beneath ?? [])].sort((a, b) => b[1] - a[1])) {
    const [name, source, line] = data.beneath[item];
    if (!named.has(name)) named.set(name, { name, samples: 0, where: "" });
    named.get(name).samples += samples;
    if (line) named.get(name).where ||= `   ${placeName({ source, line })}`;
  }
  const indent = /^ {0,80}/.exec(lineText(place) ?? "")[0];
  return [...named.values()]
    .filter(({ samples }) => samples >= Math.max(1, whole / 1000))
    .sort((a, b) => b.samples - a.samples)
    .slice(0, MOST_BENEATH)
    .map(({ name, samples, where }) => [
      make("span", "indent", indent),
      `└ ${percent(samples, whole)} ${name}${where}`,
    ]);
}

// Of a hot loop: its width, what keeps it slow, and the cure.
function remarksOn(place) {
  const here = data.verdict.loops.filter(
    ([source, line]) => line && source === place.source && line === place.line,
  );
  return [...new Set(here.map(([, , words]) => words))].map((words) => make("p", "remark", words));
}

// Returns what goes in the code pane. Rows name their line and heat in their dataset.
export function sourceView(fn, figures) {
  const lines = sourceLines(fn, figures);
  if (!lines.length) return [make("p", "", "It has no samples in this selection.")];
  const { measuredSys, measuredWaits } = data.capture;
  const held = heldLines(fn);
  const columns = [
    ["user", "user"],
    measuredSys && ["sys", "sys"],
    measuredWaits && ["wait", waitName(figures)],
    ["total", "total"],
    held.size && ["bytes", "peak"],
    held.size && ["bytes", "kept"],
    ["place", "line"],
    ["text", "source"],
  ].filter(Boolean);
  const { total, work } = figures.functions[fn];
  const scale = {
    held,
    whole: cpuOf(figures.all),
    cpu: greatest(lines, ({ cost }) => Math.max(cost.user, cost.sys)),
    wait: greatest(lines, ({ cost }) => cost[waitName(figures)]),
    waitName: waitName(figures),
    // Start-up is a line's own cost, which does not make it the hottest of a function that runs.
    heat: (cost) => {
      if (figures.measure !== "cpu" || !total) return cost.waitTotal;
      return work ? cost.total - cpuOf(cost) + cost.work : cost.total;
    },
    total: greatest(lines, ({ cost }) => cost.total),
  };
  const rows = [];
  let { source } = data.functions[fn];
  for (const place of lines) {
    if (place.line && place.source !== source) {
      source = place.source;
      rows.push(asideRow(columns, `inlined from ${data.sources[source].path}:`));
    }
    rows.push(lineRow(place, scale));
    for (const remark of remarksOn(place)) rows.push(asideRow(columns, remark));
    for (const text of beneathTexts(place, scale.whole)) rows.push(asideRow(columns, ...text));
  }
  const view = [codeTable(columns, rows)];
  const own = figures.functions[fn];
  if (!data.functions[fn].user && cpuOf(own) < own.total)
    view.push(make("p", "", "This is library code: the line of yours that calls it is charged."));
  return view;
}
