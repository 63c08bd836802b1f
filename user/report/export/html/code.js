// The pane that shows one function, as source or as assembly.
import { assemblyView } from "./assembly.js";
import { baseName, data, filePath } from "./data.js";
import { byId, make, makeRowsChoosable } from "./dom.js";
import { sourceView } from "./source.js";

const lineKey = ({ source, line }) => `${source}:${line}`;
const heatOf = (row) => Number(row.dataset.heat);
const totalHeat = (rows) => rows.reduce((sum, row) => sum + heatOf(row), 0);
const hottestOf = (items, heat) =>
  items.reduce((best, item) => (heat(item) > heat(best) ? item : best), items[0]);

// In assembly, a line has a row for each of its instructions.
function groupByLine(rows) {
  const lines = new Map(rows.map((row) => [lineKey(row.dataset), []]));
  for (const row of rows) lines.get(lineKey(row.dataset)).push(row);
  return lines;
}

export class CodePane {
  constructor() {
    this.pane = byId("code");
    this.site = null; // with no line, it stands for the function's hottest
    this.assembly = false;
    byId("show-source").addEventListener("click", () => this.switchTo(false));
    byId("show-assembly").addEventListener("click", () => this.switchTo(true));
  }

  switchTo(assembly) {
    const marked = this.pane.querySelector("[aria-current]");
    if (marked) this.chooseRow(marked);
    this.assembly = assembly;
    byId("show-source").setAttribute("aria-pressed", !assembly);
    byId("show-assembly").setAttribute("aria-pressed", assembly);
    this.open(this.site);
  }

  show(figures, narrowed, site) {
    Object.assign(this, { figures, narrowed });
    this.open(site);
  }

  open(site) {
    this.site = site;
    byId("code-title").textContent = site ? data.functions[site.fn].name : "Source";
    byId("code-file").textContent = site ? baseName(filePath(site.fn)) : "";
    if (!site) {
      this.pane.replaceChildren(make("p", "", "There are no samples to show."));
      return;
    }
    byId("code-file").title = filePath(site.fn);
    this.pane.replaceChildren(
      ...(this.assembly ? assemblyView(site.fn, this.narrowed) : sourceView(site.fn, this.figures)),
    );
    const body = this.pane.querySelector("tbody");
    if (!body) return;
    makeRowsChoosable(body, (row) => this.chooseRow(row));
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
    const chosen = lines.get(lineKey(this.site)) ?? hottestOf([...lines.values()], totalHeat) ?? [];
    for (const row of rows) row.removeAttribute("aria-current");
    for (const row of chosen)
      if (Number(row.dataset.line)) row.setAttribute("aria-current", "true");
    return hottestOf(chosen, heatOf);
  }
}
