// Starts the page, and passes the reader's selection to its parts.
import { CodePane } from "./code.js";
import { data, findFunctions, showFailure, sites } from "./data.js";
import { byId } from "./dom.js";
import { addUp, cpuOf } from "./figures.js";
import { Flame } from "./flame.js";
import { FunctionTable } from "./functions.js";
import { showHeader, showTotals, showVerdict } from "./overview.js";
import { clearPicker, isPicking, pickedThreads, startPicker } from "./picker.js";
import { readSamples } from "./samples.js";
import { Timeline } from "./timeline.js";

// The system's theme holds until the reader picks one.
function startTheme(redraw) {
  const system = window.matchMedia("(prefers-color-scheme: dark)");
  const apply = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    byId("theme").textContent = dark ? "Light" : "Dark";
    redraw();
  };
  system.addEventListener("change", () => apply(system.matches));
  byId("theme").addEventListener("click", () =>
    apply(document.documentElement.dataset.theme !== "dark"),
  );
  apply(system.matches);
}

// The verdict's first line, or else the hottest, where a line counts for more than a bare function.
function firstSite(figures) {
  const lead = data.verdict.findings.find((finding) => finding.function !== null && finding.line);
  if (lead && figures.functions[lead.function].total)
    return { fn: lead.function, source: lead.source, line: lead.line };
  const heat = (number) => cpuOf(figures.sites[number]) * (sites[number].line ? 10 : 1);
  return sites[
    [...sites.keys()].reduce((best, each) => (heat(each) > heat(best) ? each : best), 0)
  ];
}

class Page {
  constructor(samples) {
    const open = (site) => this.open(site);
    const update = () => this.update();
    this.samples = samples;
    this.timeline = new Timeline(update);
    this.flame = new Flame(samples, open);
    this.functions = new FunctionTable(open);
    this.code = new CodePane();
    showVerdict(open);
    startPicker(update);
    byId("clear").addEventListener("click", () => {
      this.timeline.range = null;
      clearPicker();
      update();
      byId("timeline").focus();
    });
    byId("search").addEventListener("input", () => this.search());
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === byId("search")) return;
      event.preventDefault();
      byId("search").select();
    });
    update();
  }

  update() {
    const { intervals } = this.timeline;
    const narrowed = Boolean(intervals) || isPicking();
    const figures = addUp(this.samples, { threads: pickedThreads(), intervals });
    this.figures = figures;
    byId("clear").hidden = !narrowed;
    byId("verdict-scope").hidden = !narrowed;
    showTotals(figures, this.timeline.seconds);
    this.timeline.show(figures);
    this.flame.show(figures);
    this.functions.show(figures, this.found);
    const { site } = this.code;
    const stays = site && (figures.functions[site.fn].total || figures.functions[site.fn].wait);
    this.code.show(figures, narrowed, stays ? site : firstSite(figures));
    this.functions.mark(this.code.site?.fn);
  }

  search() {
    this.found = findFunctions(byId("search").value);
    this.flame.highlight(this.found);
    this.functions.show(this.figures, this.found);
  }

  open(site) {
    this.code.open(site);
    this.functions.mark(site.fn);
    byId("code").querySelector('[tabindex="0"]')?.scrollIntoView({ block: "nearest" });
  }
}

async function start() {
  let page = null;
  startTheme(() => {
    page?.timeline.draw();
    page?.flame.draw();
  });
  showHeader();
  const samples = await readSamples();
  byId("report").hidden = false;
  page = new Page(samples);
  window.removeEventListener("error", showFailure);
}

start().catch(reportError);
