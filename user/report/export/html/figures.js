// Adds up the samples that the reader has selected. The charging was done by report/analysis/tally.c.
import { data, siteFunctions, sites } from "./data.js";
import { SAMPLE_FIRST_WAIT, SAMPLE_USER } from "./samples.js";

const NO_CPU = SAMPLE_FIRST_WAIT + data.waits.indexOf("no CPU");
const IDLE = SAMPLE_FIRST_WAIT + data.waits.length;

// The first four count samples, and `work` leaves out start-up. The next four are seconds:
// `wait` is blocked with work to do, which `causes` splits, and `idle` is blocked with none.
// `total` and `waitTotal` include callees.
export const newCost = () => ({
  user: 0,
  sys: 0,
  work: 0,
  total: 0,
  wait: 0,
  idle: 0,
  noCpu: 0,
  waitTotal: 0,
  causes: null,
  beneath: null,
});

export const cpuOf = (cost) => cost.user + cost.sys;

// The kind of wait that tables show: idle time only when that is what is measured.
export const waitName = (figures) => (figures.measure === "idle" ? "idle" : "wait");

function addCost(sum, part) {
  sum.user += part.user;
  sum.sys += part.sys;
  sum.work += part.work;
  sum.wait += part.wait;
  sum.idle += part.idle;
  sum.noCpu += part.noCpu;
  if (!part.causes) return;
  sum.causes ??= data.waits.map(() => 0);
  part.causes.forEach((seconds, cause) => {
    sum.causes[cause] += seconds;
  });
}

function measureOf(kind) {
  if (kind < SAMPLE_FIRST_WAIT) return "cpu";
  if (kind === NO_CPU) return "noCpu";
  return kind === IDLE ? "idle" : "wait";
}

// The timeline shows the chosen threads at all times, so `activity` ignores the range.
function selectedCost(trace, selection, activity) {
  const cost = newCost();
  const { rows } = trace;
  for (let i = 0; i < rows.length; i += 4) {
    if (!selection.threads.has(rows[i])) continue;
    const [interval, kind, amount] = [rows[i + 1], rows[i + 2], rows[i + 3]];
    const measure = measureOf(kind);
    const seconds = amount / (measure === "cpu" ? data.capture.hz : 1e9);
    if (measure === selection.measure && activity[interval])
      activity[interval][trace.category] += seconds;
    if (selection.intervals && !selection.intervals.has(interval)) continue;
    if (measure === "cpu") cost[kind === SAMPLE_USER ? "user" : "sys"] += amount;
    else cost[measure] += seconds;
    if (measure !== "wait") continue;
    cost.causes ??= data.waits.map(() => 0);
    cost.causes[kind - SAMPLE_FIRST_WAIT] += seconds;
  }
  cost.work = trace.startUp ? 0 : cpuOf(cost);
  return cost;
}

function charge(figures, trace, cost) {
  addCost(figures.all, cost);
  figures.categories[trace.category] += cpuOf(cost);
  addCost(figures.functions[siteFunctions[trace.paying]], cost);
  const site = figures.sites[trace.paying];
  addCost(site, cost);
  if (!trace.beneath) return;
  site.beneath ??= new Map();
  site.beneath.set(trace.beneath, (site.beneath.get(trace.beneath) ?? 0) + cpuOf(cost));
}

// A trace adds to a total once, however often recursion repeats the frame.
function addTotals(figures, { traces, frames }, weights, name) {
  const siteSeen = new Int32Array(sites.length).fill(-1);
  const functionSeen = new Int32Array(data.functions.length).fill(-1);
  traces.forEach(({ start, end }, number) => {
    const weight = weights[number];
    for (let i = start; weight && i < end; i++) {
      const site = frames[i];
      if (siteSeen[site] === number) continue;
      siteSeen[site] = number;
      figures.sites[site][name] += weight;
      const fn = siteFunctions[site];
      if (functionSeen[fn] === number) continue;
      functionSeen[fn] = number;
      figures.functions[fn][name] += weight;
    }
  });
}

// `selection` has a set of `threads`, a set of `intervals` or null for all, and the `measure`:
// "cpu", "wait" or "idle".
export function addUp(samples, selection) {
  const byTrace = () => new Float64Array(samples.traces.length);
  const figures = {
    measure: selection.measure,
    all: newCost(),
    categories: data.categories.map(() => 0),
    functions: data.functions.map(newCost),
    sites: sites.map((_, site) => Object.assign(newCost(), { site })),
    activity: [], // by interval: the seconds of each category
    weights: { cpu: byTrace(), wait: byTrace(), idle: byTrace() },
  };
  for (const [id] of data.intervals) figures.activity[id] = data.categories.map(() => 0);
  samples.traces.forEach((trace, number) => {
    const cost = selectedCost(trace, selection, figures.activity);
    figures.weights.cpu[number] = cpuOf(cost);
    figures.weights.wait[number] = cost.wait;
    figures.weights.idle[number] = cost.idle;
    if (cpuOf(cost) || cost.wait || cost.idle || cost.noCpu) charge(figures, trace, cost);
  });
  addTotals(figures, samples, figures.weights.cpu, "total");
  addTotals(figures, samples, figures.weights[waitName(figures)], "waitTotal");
  return figures;
}
