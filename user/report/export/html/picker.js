// Chooses a container, a program in it, a process of that, and one of its threads.
import { data } from "./data.js";
import { byId } from "./dom.js";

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

function fillLevels(first) {
  LEVELS.forEach(({ id, all, owners }, depth) => {
    if (depth < first) return;
    const select = byId(id);
    select.replaceChildren(new Option(all, ""));
    for (const owner of owners.filter((each) => isInside(each, LEVELS.slice(0, depth)))) {
      const name = (owner.name ?? "(none)").slice(0, 80);
      select.add(
        new Option(owner.number === undefined ? name : `${owner.number} ${name}`, owner.id),
      );
    }
  });
}

export function startPicker(onChange) {
  fillLevels(0);
  const outside = data.processes.some((process) => !process.container);
  LEVELS.forEach(({ id, owners }, depth) => {
    byId(id).hidden = owners.length + (id === "container" && outside) < 2;
    byId(id).addEventListener("change", () => {
      fillLevels(depth + 1);
      onChange();
    });
  });
}

export const clearPicker = () => fillLevels(0);

export const isPicking = () => LEVELS.some(({ id }) => picked(id));

export const pickedThreads = () =>
  new Set(data.threads.filter((thread) => isInside(thread, LEVELS)).map((thread) => thread.id));
