// A function's instructions between their source lines, with the loops marked.
import { asideRow, codeTable, cpuCell, greatest } from "./cells.js";
import { data, lineText, placeName } from "./data.js";
import { make, percent } from "./dom.js";
import { highlight } from "./highlight.js";

const ASSEMBLY_HEADINGS = [
  ["self", "self"],
  ["callees", "callees"],
  ["place offset", "offset"],
  ["text", "instruction"],
];

const unpackInstruction = ([offset, text, fn, source, line, own, called, loop, callee, slow]) => ({
  offset,
  text,
  fn,
  source,
  line,
  own,
  called,
  loop,
  callee,
  slow,
});

// Its own machine code, or else that of the functions that it was inlined into.
function routinesOf(fn) {
  const own = data.routines.filter((routine) => routine.function === fn);
  const inlines = (routine) => routine.instructions.some((row) => unpackInstruction(row).fn === fn);
  return own.length ? own : data.routines.filter(inlines);
}

const loopRails = (depth) => make("span", "loop", "│ ".repeat(depth));

function loopText(loop) {
  const share = percent(loop.total, data.capture.samples);
  return `loop${share && `, ${share}`}: ${loop.description}`;
}

function loopRow(loop) {
  const text = `╭ ${loopText(loop)}`;
  return asideRow(ASSEMBLY_HEADINGS, loopRails(loop.depth - 1), make("b", "loop", text));
}

function placeRow(instruction, depth) {
  const text = lineText(instruction)?.trim();
  const parts = text
    ? [`${instruction.line}  `, ...highlight(text, data.sources[instruction.source].path)]
    : [placeName(instruction)];
  return asideRow(ASSEMBLY_HEADINGS, loopRails(depth), ...parts);
}

function instructionRow(instruction, depth, longest) {
  const { offset, text, source, line, own, called, callee, slow } = instruction;
  const spelt = make("td", "", loopRails(depth), make("span", slow ? "slow" : "", `    ${text}`));
  if (callee) spelt.append(make("span", "comment", `   ${callee}`));
  const row = make(
    "tr",
    "",
    cpuCell("self", own, data.capture.samples, longest),
    cpuCell("callees", called, data.capture.samples, longest),
    make("td", "place offset", `0x${offset.toString(16)}`),
    spelt,
  );
  Object.assign(row.dataset, { source, line, heat: own + called });
  return row;
}

function routineRows(routine) {
  const instructions = routine.instructions.map(unpackInstruction);
  const longest = greatest(instructions, ({ own, called }) => Math.max(own, called));
  const starts = new Map();
  for (const loop of routine.loops)
    starts.set(loop.first, [...(starts.get(loop.first) ?? []), loop]);
  const rows = [];
  let last = {};
  instructions.forEach((instruction, number) => {
    const depth = routine.loops[instruction.loop]?.depth ?? 0;
    if (starts.has(number)) rows.push(...starts.get(number).map(loopRow));
    if (
      instruction.line &&
      (instruction.line !== last.line || instruction.source !== last.source)
    ) {
      rows.push(placeRow(instruction, depth));
      last = instruction;
    }
    rows.push(instructionRow(instruction, depth, longest));
    // A long loop's first row is often out of sight.
    if (depth) rows.at(-1).title = loopText(routine.loops[instruction.loop]);
  });
  return rows;
}

// A chosen line that has no instructions keeps its mark, on a row before the next line's.
function addEmptyLine(rows, site) {
  const inFile = rows.filter((row) => Number(row.dataset.source) === site.source);
  const lines = inFile.map((row) => Number(row.dataset.line));
  if (!site.line || lines.includes(site.line)) return;
  const row = placeRow(site, 0);
  row.lastChild.append(
    make("i", "", "   no instructions: optimised away, or part of another line"),
  );
  Object.assign(row.dataset, { source: site.source, line: site.line, heat: 0 });
  const next = lines.reduce(
    (least, line) => (line > site.line && line < least ? line : least),
    1e9,
  );
  let at = Math.max(0, rows.indexOf(inFile[lines.indexOf(next)]));
  while (at && !rows[at - 1].dataset.line) at--;
  rows.splice(at, 0, row);
}

// Returns what goes in the code pane. `narrowed` says that the rest of the page shows a selection.
export function assemblyView(site, narrowed) {
  const { fn } = site;
  const routines = routinesOf(fn);
  if (!routines.length)
    return [make("p", "", "No machine code: the report holds it for hot compiled functions only.")];
  const rows = routines.flatMap((routine) => {
    const host = data.functions[routine.function]?.name;
    const label = routine.function === fn ? "another compilation:" : `inlined into ${host}:`;
    const first = routine === routines[0] && routine.function === fn;
    return [...(first ? [] : [asideRow(ASSEMBLY_HEADINGS, label)]), ...routineRows(routine)];
  });
  addEmptyLine(rows, site);
  const view = [codeTable(ASSEMBLY_HEADINGS, rows)];
  if (narrowed)
    view[0].querySelector("th.text").append(" (shares of the whole report, not the selection)");
  return view;
}
