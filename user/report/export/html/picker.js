// Chooses a container, a program in it, a process of that, and one of its threads.
import { data } from "./data.js";
import { byId, percent } from "./dom.js";

const LEVELS = [
  { id: "container", all: "All containers", owners: data.containers },
  { id: "program", all: "All programs", owners: data.programs },
  { id: "process", all: "All processes", owners: data.processes },
  { id: "thread", all: "All threads", owners: data.threads },
];

const picked = (id) => byId(id).value;

// Each names what it is inside of at every level above its own.
const isInside = (owner, levels) =>
  levels.every(({ id }) => !picked(id) || String(owner[id] ?? owner.id) === picked(id));

// The share of the report's CPU time comes first, as a narrow list cuts the rest.
function ownerLabel({ number, name, samples }) {
  const share = percent(samples, data.capture.samples) || "0%";
  return `${share} · ${number === undefined ? "" : `${number} `}${(name ?? "(none)").slice(0, 80)}`;
}

// `wanted` has the value to pick at each level, where there is such a one.
function fillLevels(first, wanted) {
  LEVELS.forEach(({ id, all, owners }, depth) => {
    if (depth < first) return;
    const select = byId(id);
    select.replaceChildren(new Option(all, ""));
    for (const owner of owners.filter((each) => isInside(each, LEVELS.slice(0, depth))))
      select.add(new Option(ownerLabel(owner), owner.id, false, wanted?.get(id) === `${owner.id}`));
  });
}

export function startPicker(onChange) {
  const outside = data.processes.some((process) => !process.container);
  LEVELS.forEach(({ id, owners }, depth) => {
    byId(id).hidden = owners.length + (id === "container" && outside) < 2;
    byId(id).addEventListener("change", () => {
      fillLevels(depth + 1);
      onChange();
    });
  });
}

// Without an address, it picks nothing.
export const restorePicker = (address) => fillLevels(0, address);

export const pickerState = () => Object.fromEntries(LEVELS.map(({ id }) => [id, picked(id)]));

export const isPicking = () => LEVELS.some(({ id }) => picked(id));

export const pickedThreads = () =>
  new Set(data.threads.filter((thread) => isInside(thread, LEVELS)).map((thread) => thread.id));
