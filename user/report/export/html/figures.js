// Adds up the samples that the reader has selected. The charging was done by report/analysis/tally.c.
import { data, siteFunctions, sites, waitCauses } from "./data.js";
import { SAMPLE_FIRST_WAIT, SAMPLE_USER } from "./samples.js";

// `user`, `sys` and `total` count samples. `wait` is in seconds, and `causes` splits it.
const newCost = () => ({ user: 0, sys: 0, wait: 0, total: 0, causes: null, beneath: null });

export const cpuOf = (cost) => cost.user + cost.sys;

function addCost(sum, part) {
  sum.user += part.user;
  sum.sys += part.sys;
  sum.wait += part.wait;
  if (!part.causes) return;
  sum.causes ??= waitCauses.map(() => 0);
  part.causes.forEach((seconds, cause) => {
    sum.causes[cause] += seconds;
  });
}

// The timeline shows the chosen threads at all times, so `activity` ignores the range.
function selectedCost(trace, selection, activity) {
  const cost = newCost();
  const { rows } = trace;
  for (let i = 0; i < rows.length; i += 4) {
    if (!selection.threads.has(rows[i])) continue;
    const [interval, kind, amount] = [rows[i + 1], rows[i + 2], rows[i + 3]];
    if (kind < SAMPLE_FIRST_WAIT && activity[interval])
      activity[interval][trace.category] += amount;
    if (selection.intervals && !selection.intervals.has(interval)) continue;
    if (kind >= SAMPLE_FIRST_WAIT) {
      cost.wait += amount / 1e9;
      cost.causes ??= waitCauses.map(() => 0);
      cost.causes[kind - SAMPLE_FIRST_WAIT] += amount / 1e9;
    } else if (kind === SAMPLE_USER) {
      cost.user += amount;
    } else {
      cost.sys += amount;
    }
  }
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
function addTotals(figures, { traces, frames }) {
  const siteSeen = new Int32Array(sites.length).fill(-1);
  const functionSeen = new Int32Array(data.functions.length).fill(-1);
  traces.forEach(({ start, end }, number) => {
    const samples = figures.cpu[number];
    for (let i = start; samples && i < end; i++) {
      const site = frames[i];
      if (siteSeen[site] === number) continue;
      siteSeen[site] = number;
      figures.sites[site].total += samples;
      const fn = siteFunctions[site];
      if (functionSeen[fn] === number) continue;
      functionSeen[fn] = number;
      figures.functions[fn].total += samples;
    }
  });
}

// `selection` has a set of `threads`, and a set of `intervals` or null for all.
export function addUp(samples, selection) {
  const figures = {
    all: newCost(),
    categories: data.categories.map(() => 0),
    functions: data.functions.map(newCost),
    sites: sites.map(newCost),
    activity: [], // by interval: the samples of each category
    cpu: new Float64Array(samples.traces.length), // by trace
    wait: new Float64Array(samples.traces.length),
  };
  for (const [id] of data.intervals) figures.activity[id] = data.categories.map(() => 0);
  samples.traces.forEach((trace, number) => {
    const cost = selectedCost(trace, selection, figures.activity);
    figures.cpu[number] = cpuOf(cost);
    figures.wait[number] = cost.wait;
    if (cpuOf(cost) || cost.wait) charge(figures, trace, cost);
  });
  addTotals(figures, samples);
  return figures;
}
