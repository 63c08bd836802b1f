// The pane that shows one function, as source or as assembly.
import { assemblyView } from "./assembly.js";
import { best } from "./cells.js";
import { baseName, data, filePath } from "./data.js";
import { byId, make, makeRowsChoosable } from "./dom.js";
import { sourceView } from "./source.js";

const lineKey = ({ source, line }) => `${source}:${line}`;
const heatOf = (row) => Number(row.dataset.heat);
const totalHeat = (rows) => rows.reduce((sum, row) => sum + heatOf(row), 0);

// In assembly, a line has a row for each of its instructions.
function groupByLine(rows) {
  const lines = new Map(rows.map((row) => [lineKey(row.dataset), []]));
  for (const row of rows) lines.get(lineKey(row.dataset)).push(row);
  return lines;
}

// Functions go by name in the address. Where several have one, `nth` tells them apart.
const namesakes = (name) =>
  [...data.functions.keys()].filter((fn) => data.functions[fn].name === name);

export function siteInAddress(address) {
  const fn = namesakes(address.get("function"))[Number(address.get("nth"))];
  if (fn === undefined) return null;
  const source = Number(address.get("source") ?? data.functions[fn].source);
  const line = Number(address.get("line"));
  return data.sources[source] && Number.isInteger(line) && line > 0 ? { fn, source, line } : { fn };
}

export function siteState({ fn, source, line }) {
  const { name, source: own } = data.functions[fn];
  return {
    function: name,
    nth: namesakes(name).indexOf(fn),
    line,
    source: source !== own && source,
  };
}

export class CodePane {
  // `onChoice` is called when the reader chooses a line or a view.
  constructor(onChoice) {
    Object.assign(this, { onChoice, pane: byId("code"), assembly: false });
    this.site = null; // with no line, it stands for the function's hottest
    byId("show-source").addEventListener("click", () => this.switchTo(false));
    byId("show-assembly").addEventListener("click", () => this.switchTo(true));
  }

  switchTo(assembly) {
    const marked = this.pane.querySelector("[aria-current]");
    if (marked) this.chooseRow(marked);
    this.assembly = assembly;
    this.open(this.site);
    this.onChoice();
  }

  show(figures, narrowed, site) {
    Object.assign(this, { figures, narrowed });
    this.open(site);
  }

  open(site) {
    this.site = site;
    byId("show-source").setAttribute("aria-pressed", !this.assembly);
    byId("show-assembly").setAttribute("aria-pressed", this.assembly);
    const calls = site && !this.narrowed && data.functions[site.fn].calls;
    byId("code-calls").textContent = calls ? `${calls.each} a call, ${calls.rate} calls/s` : "";
    byId("code-title").textContent = site ? data.functions[site.fn].name : "Source";
    byId("code-file").textContent = site ? baseName(filePath(site.fn)) : "";
    if (!site) {
      this.pane.replaceChildren(make("p", "", "There are no samples to show."));
      return;
    }
    byId("code-file").title = filePath(site.fn);
    this.pane.replaceChildren(
      ...(this.assembly ? assemblyView(site, this.narrowed) : sourceView(site.fn, this.figures)),
    );
    const body = this.pane.querySelector("tbody");
    if (!body) return;
    makeRowsChoosable(body, (row) => {
      this.chooseRow(row);
      this.onChoice();
    });
    const row = this.markLine();
    if (!row) return;
    row.tabIndex = 0;
    const { clientHeight } = this.pane;
    this.pane.scrollTop = row.offsetTop < clientHeight * 0.8 ? 0 : row.offsetTop - clientHeight / 2;
  }

  // The chosen line stays chosen when the pane switches between source and assembly.
  chooseRow(row) {
    if (!row.dataset.line) return;
    const { source, line } = row.dataset;
    this.site = { fn: this.site.fn, source: Number(source), line: Number(line) };
    this.markLine();
  }

  // Marks the rows of the chosen line, or else of the hottest line. Returns the hottest of them.
  markLine() {
    const rows = [...this.pane.querySelectorAll("[data-line]")];
    const lines = groupByLine(rows);
    const chosen = lines.get(lineKey(this.site)) ?? best([...lines.values()], totalHeat) ?? [];
    for (const row of rows) row.removeAttribute("aria-current");
    for (const row of chosen)
      if (Number(row.dataset.line)) row.setAttribute("aria-current", "true");
    return best(chosen, heatOf);
  }
}
