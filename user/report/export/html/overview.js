// The top of the page: what was profiled, the verdict, and the totals of the selection.
import { baseName, categoryShades, data, lineText, sites, toSeconds } from "./data.js";
import { button, byId, counted, duration, grouped, make, percent, swatch } from "./dom.js";
import { cpuOf } from "./figures.js";

const FEW_SAMPLES = 100;
const MOST_LINES = 3;
const LEAST_SHARE = 0.05;
const MOST_OPEN_NOTES = 4;

export function showHeader() {
  const { title, host, startedAt, hz, mode, filtered } = data.capture;
  document.title = `${title} · jitline`;
  byId("title").textContent = title;
  byId("title").title = title;
  const started = new Date(startedAt * 1000).toLocaleString("en-GB", {
    dateStyle: "medium",
    timeStyle: "short",
  });
  const facts = [filtered && "filtered", mode === "reduced" && "reduced mode", host, started];
  byId("origin").textContent = [...facts, `${hz} Hz`].filter(Boolean).join(" · ");
}

function doubts() {
  const { samples, lost, incompletePercent } = data.capture;
  return [
    samples > 0 &&
      samples < FEW_SAMPLES &&
      "With so few samples, shares are rough. Record for longer, or raise the rate with -F.",
    lost > 0 && `${counted(lost, "sample")} could not be kept.`,
    incompletePercent >= 1 &&
      `${incompletePercent.toFixed(1)}% of stacks stop short of their root, so their callers' ` +
        "totals are too low.",
  ].filter(Boolean);
}

export function placeLink({ function: fn, source, line }, open) {
  if (fn === null) return [];
  const path = line && data.sources[source]?.path;
  const place = path ? `${baseName(path)}:${line}` : data.functions[fn].name.split("(")[0];
  return [button("link", place, () => open({ fn, source, line })), " "];
}

// A function that was compiled need never have been sampled.
function findingPlace(finding, open) {
  if (finding.function !== null || !finding.path) return placeLink(finding, open);
  return [`${baseName(finding.path)}:${finding.line} `];
}

export const codeOf = (place) => make("code", "", lineText(place)?.trim() ?? "");

function fillList(id, items) {
  byId(id).append(...items.map((parts) => make("li", "", ...parts)));
  byId(id).parentElement.hidden = !items.length;
}

function costliestLines(figures, open) {
  return figures.sites
    .filter(({ site, work }) => sites[site].line && work >= LEAST_SHARE * figures.all.work && work)
    .sort((a, b) => b.work - a.work)
    .slice(0, MOST_LINES)
    .map(({ site, work }) => [
      make("b", "", percent(work, cpuOf(figures.all))),
      ...placeLink({ ...sites[site], function: sites[site].fn }, open),
      codeOf(sites[site]),
    ]);
}

// `figures` are those of the whole report, and `open` is called with a site.
export function showVerdict(figures, open) {
  const { message, findings, waits } = data.verdict;
  const { samples } = data.capture;
  byId("verdict-message").textContent =
    message || (samples ? `${duration(toSeconds(samples))} of CPU time.` : "No CPU samples.");
  fillList(
    "findings",
    findings.map((finding) => [...findingPlace(finding, open), finding.message]),
  );
  fillList("costliest", costliestLines(figures, open));
  fillList(
    "waits",
    waits.map((wait) => [
      make("b", "", duration(wait.seconds)),
      `${wait.label} `,
      ...placeLink(wait, open),
      codeOf(wait),
      wait.threads > 1 ? ` in ${grouped(wait.threads)} threads` : "",
    ]),
  );
  const notes = [...doubts(), ...data.notes];
  const box = byId("notes");
  box.hidden = !notes.length;
  box.open = notes.length <= MOST_OPEN_NOTES;
  box.firstElementChild.textContent = counted(notes.length, "note");
  for (const note of notes) box.lastElementChild.append(make("li", "", note));
}

export function showTotals({ all, categories }, wallSeconds) {
  const { measuredSys, measuredWaits } = data.capture;
  const totals = [
    ["wall", duration(wallSeconds)],
    ["user", duration(toSeconds(all.user))],
    ["sys", measuredSys ? duration(toSeconds(all.sys)) : "?"],
    measuredWaits && ["waiting", duration(all.wait)],
    all.idle > 0 && ["idle", duration(all.idle)],
    all.noCpu >= LEAST_SHARE * wallSeconds &&
      all.noCpu > 0 && ["without a CPU", duration(all.noCpu)],
    ["samples", grouped(cpuOf(all))],
  ].filter(Boolean);
  byId("totals").replaceChildren(
    ...totals.map(([name, value]) => make("div", "", make("dt", "", name), make("dd", "", value))),
  );
  const shares = categoryShades
    .map((shade, category) => ({ shade, samples: categories[category] }))
    .filter(({ samples }) => samples)
    .sort((a, b) => b.samples - a.samples);
  byId("categories").replaceChildren(
    ...shares.map(({ shade, samples }) =>
      make("span", "", swatch(shade), `${shade.label} ${percent(samples, cpuOf(all))}`),
    ),
  );
}
