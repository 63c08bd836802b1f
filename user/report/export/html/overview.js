// The top of the page: what was profiled, the verdict, and the totals of the selection.
import { baseName, categoryShades, data, toSeconds } from "./data.js";
import { button, byId, counted, duration, grouped, make, percent, swatch } from "./dom.js";
import { cpuOf } from "./figures.js";

const FEW_SAMPLES = 100;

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

// `open` is called with a site.
export function showVerdict(open) {
  const { message, findings } = data.verdict;
  const { samples } = data.capture;
  byId("verdict-message").textContent =
    message || (samples ? `${duration(toSeconds(samples))} of CPU time.` : "No CPU samples.");
  for (const { function: fn, source, line, message: advice } of findings) {
    const item = make("li", "", advice);
    if (fn !== null) {
      const path = line && data.sources[source]?.path;
      const place = path ? `${baseName(path)}:${line}` : data.functions[fn].name.split("(")[0];
      const link = button("link", place, () => open({ fn, source, line }));
      item.prepend(link, " ");
    }
    byId("findings").append(item);
  }
  const notes = [...doubts(), ...data.notes];
  const box = byId("notes");
  box.hidden = !notes.length;
  box.open = notes.length <= 2;
  box.firstElementChild.textContent = counted(notes.length, "note");
  for (const note of notes) box.lastElementChild.append(make("li", "", note));
}

export function showTotals({ all, categories }, wallSeconds) {
  const { measuredSys, measuredWaits } = data.capture;
  // The last cause is idleness. Pools of idle threads would dwarf the waits that matter.
  const waits = all.causes ?? [];
  const totals = [
    ["wall", duration(wallSeconds)],
    ["user", duration(toSeconds(all.user))],
    ["sys", measuredSys ? duration(toSeconds(all.sys)) : "?"],
    measuredWaits && ["waiting", duration(waits.slice(0, -1).reduce((sum, wait) => sum + wait, 0))],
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
