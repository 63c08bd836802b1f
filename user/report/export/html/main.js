// Starts the page, and passes the reader's selection to its parts.
import { readAddress, writeAddress } from "./address.js";
import { CodePane, siteInAddress, siteState } from "./code.js";
import { data, showFailure, sites } from "./data.js";
import { byId, duration, percent } from "./dom.js";
import { addUp, cpuOf } from "./figures.js";
import { Flame } from "./flame.js";
import { weightWith } from "./flame_tree.js";
import { FunctionTable } from "./functions.js";
import { showMemory } from "./memory.js";
import { greatestSite, openingSite, survivingSite } from "./opening.js";
import { showHeader, showTotals, showVerdict } from "./overview.js";
import { isPicking, pickedThreads, pickerState, restorePicker, startPicker } from "./picker.js";
import { readSamples } from "./samples.js";
import { search } from "./search.js";
import { Timeline } from "./timeline.js";

const MEASURES = { cpu: "CPU time", wait: "waiting", idle: "idle time" };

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

const sitesOf = (fn) => sites.map((site) => site.fn === fn);

class Page {
  constructor(samples) {
    const select = (isSmallStep) => {
      this.update();
      this.save(isSmallStep === true);
    };
    this.samples = samples;
    this.timeline = new Timeline(select);
    // The graph stays where it is, under the reader's pointer.
    this.flame = new Flame(samples, (site) => (site ? this.open(site) : this.save()));
    this.functions = new FunctionTable((site) => this.goTo(site));
    this.code = new CodePane(() => {
      this.chosen = this.code.site;
      this.save();
    });
    startPicker(select);
    byId("measure").hidden = !data.capture.measuredWaits;
    byId("measure").addEventListener("change", select);
    byId("clear").addEventListener("click", () => {
      this.timeline.range = null;
      restorePicker();
      select();
      byId("timeline").focus();
    });
    this.startSearch();
    const whole = addUp(samples, { threads: pickedThreads(), measure: "cpu" });
    byId("measure").querySelector('[value="idle"]').disabled = !whole.all.idle;
    showVerdict(whole, (site) => this.goTo(site));
    showMemory((site) => this.goTo(site));
    window.addEventListener("popstate", () => this.restore());
    this.restore(whole);
  }

  startSearch() {
    const box = byId("search");
    box.addEventListener("input", () => {
      const wasSearching = Boolean(this.found);
      this.search();
      if (this.found) this.flame.reveal(this.found.sites);
      this.save(wasSearching && Boolean(this.found));
    });
    box.addEventListener("keydown", (event) => event.key === "Enter" && this.nextMatch());
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target === box) return;
      event.preventDefault();
      box.select();
    });
  }

  save(isSmallStep) {
    const { measure } = this.figures;
    const values = {
      ...(this.chosen && siteState(this.chosen)),
      view: this.code.assembly && "assembly",
      ...pickerState(),
      ...this.timeline.state,
      measure: measure !== "cpu" && measure,
      search: byId("search").value,
      ...this.flame.state,
    };
    writeAddress(values, isSmallStep);
  }

  // `whole` saves adding the whole report up again, where the address selects all of it.
  restore(whole) {
    const address = readAddress();
    const measure = address.get("measure");
    const isKnown = data.capture.measuredWaits && Object.hasOwn(MEASURES, measure);
    byId("measure").value = isKnown ? measure : "cpu";
    byId("search").value = address.get("search") ?? "";
    restorePicker(address);
    this.timeline.restore(address);
    this.flame.restore(address);
    this.code.assembly = address.get("view") === "assembly";
    this.chosen = siteInAddress(address);
    this.update({ keepsChoice: true, whole });
  }

  update({ keepsChoice, whole } = {}) {
    const { intervals, seconds } = this.timeline;
    const narrowed = Boolean(intervals) || isPicking();
    const measure = byId("measure").value;
    const figures =
      (!narrowed && measure === "cpu" && whole) ||
      addUp(this.samples, { threads: pickedThreads(), intervals, measure });
    this.figures = figures;
    document.body.dataset.measure = measure;
    byId("clear").hidden = !narrowed;
    byId("verdict-scope").hidden = !narrowed;
    showTotals(figures, seconds);
    this.timeline.show(figures);
    this.flame.show(figures);
    this.search();
    if (this.chosen && !keepsChoice) this.chosen = survivingSite(figures, this.chosen);
    this.code.show(figures, narrowed, this.chosen ?? openingSite(figures, seconds));
    this.functions.mark(this.code.site?.fn);
  }

  // The present measure if the flagged sites have any of it, else the first that they do have.
  measureWith(flags) {
    const { measure, weights } = this.figures;
    return [measure, ...Object.keys(MEASURES)]
      .map((name) => ({ name, weight: weightWith(this.samples, weights[name], flags) }))
      .find(({ weight }) => weight);
  }

  matchText() {
    const { name, weight } = this.measureWith(this.found.sites) ?? {};
    const { measure, all } = this.figures;
    if (!name) return "No match";
    if (name === measure)
      return `${percent(weight, name === "cpu" ? cpuOf(all) : all[name])} matches`;
    const seconds = name === "cpu" ? weight / data.capture.hz : weight;
    return `${duration(seconds)} of ${MEASURES[name]} matches: press Enter`;
  }

  search() {
    this.found = search(byId("search").value);
    byId("matched").textContent = this.found ? this.matchText() : "";
    this.flame.highlight(this.found?.functions);
    this.functions.show(this.figures, this.found?.functions);
  }

  // Shows the flagged sites in the graph, in another measure if they are not in this one.
  reveal(flags) {
    const name = this.measureWith(flags)?.name ?? this.figures.measure;
    if (name !== this.figures.measure) {
      byId("measure").value = name;
      this.update();
    }
    if (this.flame.reveal(flags) || !byId("own-code").checked) return;
    byId("own-code").checked = false;
    this.flame.show(this.figures);
    this.flame.reveal(flags);
  }

  nextMatch() {
    if (!this.found) return;
    this.reveal(this.found.sites);
    const { listed } = this.functions;
    const fn = listed[(listed.indexOf(this.chosen?.fn) + 1) % listed.length];
    if (fn === undefined) return;
    const flags = sitesOf(fn).map((flag, site) => flag && this.found.sites[site]);
    this.reveal(flags);
    const total = this.figures.measure === "cpu" ? "total" : "waitTotal";
    this.open(greatestSite(this.figures, (cost) => cost[total], flags) ?? { fn });
  }

  open(site) {
    this.chosen = site;
    this.code.open(site);
    this.functions.mark(site.fn);
    this.save();
  }

  goTo(site) {
    this.reveal(sitesOf(site.fn));
    this.open(site);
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
