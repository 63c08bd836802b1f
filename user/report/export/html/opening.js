// Which line the code pane shows, when the reader has not chosen one that is in the selection.
import { best } from "./cells.js";
import { sites, toSeconds } from "./data.js";
import { cpuOf } from "./figures.js";

const LITTLE_WORK = 0.1; // of the wall time

// A line counts for more than a bare function. Returns null if no site has any.
export function greatestSite(figures, amount, flags = null) {
  const numbers = [...sites.keys()].filter((n) => amount(figures.sites[n]) && (!flags || flags[n]));
  return sites[best(numbers, (n) => amount(figures.sites[n]) * (sites[n].line ? 10 : 1))] ?? null;
}

// The costliest line that runs, or the longest wait of a program that hardly does.
export function openingSite(figures, wallSeconds) {
  const work = toSeconds(figures.all.work);
  const waiting = (name) => greatestSite(figures, (cost) => cost[name]);
  const rests = (name) => work < LITTLE_WORK * wallSeconds && figures.all[name] > work;
  return (
    (figures.measure !== "cpu" && waiting(figures.measure)) ||
    (rests("wait") && waiting("wait")) ||
    greatestSite(figures, (cost) => (sites[cost.site].line ? cost.work : 0)) ||
    (rests("idle") && waiting("idle")) ||
    greatestSite(figures, (cost) => cost.work) ||
    greatestSite(figures, cpuOf) ||
    waiting("wait") ||
    waiting("idle")
  );
}

// The site, or only its function if that line has no part in what is measured, or else null.
export function survivingSite(figures, site) {
  const number = sites.findIndex(
    ({ fn, source, line }) => fn === site.fn && source === site.source && line === site.line,
  );
  const counts = (cost) => (figures.measure === "cpu" ? cost.total : cost.waitTotal);
  if (number >= 0 && counts(figures.sites[number])) return site;
  return counts(figures.functions[site.fn]) ? { fn: site.fn } : null;
}
