// The pane that shows one function, as source or as assembly.
import { assemblyView } from "./assembly.js";
import { baseName, data, filePath } from "./data.js";
import { byId, make, makeRowsChoosable } from "./dom.js";
import { sourceView } from "./source.js";

export class CodePane {
  constructor() {
    this.pane = byId("code");
    this.site = null; // with no line, it stands for the function's hottest
    this.assembly = false;
    byId("show-source").addEventListener("click", () => this.switchTo(false));
    byId("show-assembly").addEventListener("click", () => this.switchTo(true));
  }

  switchTo(assembly) {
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

  // Marks the rows of the chosen line, and returns the hottest.
  markLine() {
    const rows = [...this.pane.querySelectorAll("[data-line]")];
    const isOn = (row, place) =>
      Number(row.dataset.line) === Number(place.line) &&
      Number(row.dataset.source) === Number(place.source);
    const wanted = rows.filter((row) => isOn(row, this.site));
    const hottest = (wanted.length ? wanted : rows).reduce(
      (best, row) => (Number(row.dataset.heat) > Number(best.dataset.heat) ? row : best),
      wanted[0] ?? rows[0],
    );
    for (const row of rows) {
      if (Number(row.dataset.line) && isOn(row, hottest.dataset))
        row.setAttribute("aria-current", "true");
      else row.removeAttribute("aria-current");
    }
    return hottest;
  }
}
