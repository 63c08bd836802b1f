// The sortable table of functions.
import { cpuCell, greatest, waitCell } from "./cells.js";
import { data, filePath } from "./data.js";
import { button, byId, grouped, make, makeRowsChoosable, swatch } from "./dom.js";
import { cpuOf, waitName } from "./figures.js";

const ROWS_AT_A_TIME = 200;

const HAS_CALLS = data.functions.some(({ calls }) => calls);

// `value` takes a function's cost, the figures and the function.
const COLUMNS = [
  { name: "self", value: cpuOf, help: "CPU time charged to it, with the libraries that it calls" },
  { name: "total", value: (cost) => cost.total, help: "CPU time with all its callees" },
  data.capture.measuredWaits && {
    name: "wait",
    value: (cost, figures) => cost[waitName(figures)],
    help: "Time for which it was blocked",
  },
  HAS_CALLS && {
    name: "a call",
    value: (_, __, fn) => data.functions[fn].calls?.seconds ?? 0,
    help: "CPU time of one call with its callees, in the whole report",
  },
  { name: "function", help: "Name and signature" },
].filter(Boolean);

function callCell({ calls }) {
  const cell = make("td", "calls", calls?.each ?? "");
  if (calls) cell.title = `${calls.rate} calls/s`;
  return cell;
}

export class FunctionTable {
  // `open` is called with a site that has only its function.
  constructor(open) {
    this.table = byId("functions");
    this.body = this.table.tBodies[0];
    this.column = COLUMNS[0];
    this.reversed = false;
    this.headings = COLUMNS.map((column) => {
      const sort = button("sort", column.name, () => this.sortBy(column));
      sort.title = column.help;
      return make("th", column.value ? column.name.replace("a call", "calls") : "text", sort);
    });
    this.table.tHead.append(make("tr", "", ...this.headings));
    makeRowsChoosable(this.body, (row) => open({ fn: Number(row.dataset.fn) }));
    byId("more").addEventListener("click", () => this.addRows());
  }

  sortBy(column) {
    this.reversed = column === this.column && !this.reversed;
    this.column = column;
    this.show(this.figures, this.found);
  }

  // `found` has a flag for each function to list, or is null.
  show(figures, found) {
    if (figures.measure !== this.figures?.measure) {
      const name = figures.measure === "cpu" ? "self" : "wait";
      Object.assign(this, { column: COLUMNS.find((each) => each.name === name), reversed: false });
    }
    Object.assign(this, { figures, found });
    const costs = figures.functions;
    const { value } = this.column;
    const of = (fn) => value(costs[fn], figures, fn);
    const total = figures.measure === "cpu" ? "total" : "waitTotal";
    const order = value
      ? (a, b) => of(b) - of(a) || costs[b][total] - costs[a][total]
      : (a, b) => data.functions[a].name.localeCompare(data.functions[b].name);
    this.listed = [...costs.keys()]
      .filter((fn) => (costs[fn].total || costs[fn].waitTotal) && (!found || found[fn]))
      .sort(this.reversed ? (a, b) => order(b, a) : order);
    const direction = Boolean(value) !== this.reversed ? "descending" : "ascending";
    this.headings.forEach((heading, i) => {
      if (COLUMNS[i] === this.column) heading.setAttribute("aria-sort", direction);
      else heading.removeAttribute("aria-sort");
    });
    byId("function-count").textContent = grouped(this.listed.length);
    this.body.replaceChildren();
    this.addRows();
  }

  addRows() {
    const { functions, all } = this.figures;
    const whole = cpuOf(all);
    const longest = greatest(functions, cpuOf);
    const longestWait = greatest(functions, (cost) => cost[waitName(this.figures)]);
    const shown = this.body.rows.length;
    for (const fn of this.listed.slice(shown, shown + ROWS_AT_A_TIME)) {
      const { name, shade } = data.functions[fn];
      const cost = functions[fn];
      const label = make("td", "name", swatch(data.shades[shade]), name);
      label.title = `${name}\n${filePath(fn)}`;
      const row = make("tr", "", cpuCell("user", cpuOf(cost), whole, longest));
      row.append(cpuCell("total", cost.total, whole, whole));
      if (data.capture.measuredWaits)
        row.append(waitCell(cost, waitName(this.figures), longestWait));
      if (HAS_CALLS) row.append(callCell(data.functions[fn]));
      row.append(label);
      row.dataset.fn = fn;
      this.body.append(row);
    }
    if (!shown) this.body.rows[0]?.setAttribute("tabindex", "0");
    byId("more").hidden = this.body.rows.length === this.listed.length;
    this.mark(this.marked);
  }

  mark(fn) {
    this.marked = fn;
    this.body.querySelector("[aria-current]")?.removeAttribute("aria-current");
    this.body.querySelector(`[data-fn="${fn}"]`)?.setAttribute("aria-current", "true");
  }
}
