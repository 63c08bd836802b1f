// CPU use or waiting over time, by category, in which the reader selects a range.
import { categoryShades, data } from "./data.js";
import { blankCanvas, byId, showTip, themeValue } from "./dom.js";
import { drawRss, rssText } from "./memory.js";

const AXIS_HEIGHT = 15;
const MOST_COLUMNS = 300;
const LEAST_SWIPE = 10; // pixels sideways, before which a touch may yet be a scroll

function clockText(seconds) {
  if (seconds < 120) return `${Number(seconds.toFixed(1))} s`;
  return new Date((data.capture.startedAt + seconds) * 1000).toLocaleTimeString("en-GB");
}

// Neighbouring intervals share a column where there are too many to draw.
function makeColumns() {
  const intervals = [...data.intervals].sort((a, b) => a[1] - b[1]);
  const step = intervals.length && (intervals.at(-1)[2] - intervals[0][1]) / MOST_COLUMNS;
  const columns = [];
  for (const [id, start, end] of intervals) {
    const last = columns.at(-1);
    if (last && (start - last.start < step || start < (last.start + last.end) / 2)) {
      last.ids.push(id);
      last.end = Math.max(last.end, end);
    } else {
      columns.push({ ids: [id], start, end });
    }
  }
  return columns;
}

export class Timeline {
  constructor(onChange) {
    Object.assign(this, { onChange, canvas: byId("timeline"), columns: makeColumns() });
    this.start = this.columns[0]?.start ?? 0;
    this.length = (this.columns.at(-1)?.end ?? 0) - this.start;
    this.range = null; // the columns at which the selection began and ends, in either order
    this.canvas.hidden = !this.length;
    this.canvas.addEventListener("pointerdown", (event) => this.onDown(event));
    this.canvas.addEventListener("pointermove", (event) => this.onMove(event));
    this.canvas.addEventListener("pointerup", (event) => {
      if (!this.drag) return;
      this.range = [this.drag.from, this.columnAt(event)];
      this.drag = null;
      onChange();
    });
    // The browser has taken the touch for a scroll.
    this.canvas.addEventListener("pointercancel", () => {
      if (this.drag) this.range = this.drag.before;
      this.drag = null;
      this.draw();
    });
    this.canvas.addEventListener("pointerleave", (event) => showTip(event, null));
    this.canvas.addEventListener("keydown", (event) => this.onKey(event));
    new ResizeObserver(() => this.loads && this.draw()).observe(this.canvas);
  }

  get chosen() {
    if (!this.range) return this.columns;
    return this.columns.slice(Math.min(...this.range), Math.max(...this.range) + 1);
  }

  // In seconds from the start.
  get state() {
    const { chosen } = this;
    const round = (seconds) => Number(seconds.toFixed(3));
    return { range: this.range && `${round(chosen[0].start)}-${round(chosen.at(-1).end)}` };
  }

  restore(address) {
    const [from, to] = address.get("range")?.split("-").map(Number) ?? [];
    const holds = ({ start, end }) => from - 0.001 <= start && end <= to + 0.001;
    const first = this.columns.findIndex(holds);
    this.range = first < 0 ? null : [first, this.columns.findLastIndex(holds)];
  }

  // A set of ids, or null for all.
  get intervals() {
    return this.range && new Set(this.chosen.flatMap((column) => column.ids));
  }

  get seconds() {
    return this.columns.length && this.chosen.at(-1).end - this.chosen[0].start;
  }

  show(figures) {
    // For each column, the threads that each category kept running, or waiting.
    this.waiting = figures.measure !== "cpu";
    this.loads = this.columns.map(({ ids, start, end }) =>
      data.categories.map((_, category) => {
        const seconds = ids.reduce((sum, id) => sum + figures.activity[id][category], 0);
        return end > start ? seconds / (end - start) : 0;
      }),
    );
    const { chosen } = this;
    const hint = this.columns.length > 1 ? "Drag in the timeline to select a range." : "";
    byId("range").textContent = this.range
      ? `${clockText(chosen[0].start)} to ${clockText(chosen.at(-1).end)}`
      : hint;
    this.draw();
  }

  columnAt(event) {
    const time = this.start + (event.offsetX / this.canvas.clientWidth) * this.length;
    const after = this.columns.findIndex((column) => column.end > time);
    return after < 0 ? this.columns.length - 1 : after;
  }

  onDown(event) {
    if (event.button) return;
    this.canvas.setPointerCapture(event.pointerId);
    const from = event.shiftKey && this.range ? this.range[0] : this.columnAt(event);
    this.drag = { from, x: event.clientX, before: this.range };
    this.onMove(event);
  }

  onMove(event) {
    const place = this.columnAt(event);
    const { start, end } = this.columns[place];
    const loads = this.loads[place].map(
      (load, category) =>
        load >= 0.005 &&
        `${categoryShades[category].label}: ${load.toFixed(2)} ${this.waiting ? "threads" : "CPU"}`,
    );
    const time = `${clockText(start)} to ${clockText(end)}`;
    showTip(event, [time, ...loads, rssText(start, end)].filter(Boolean));
    if (!this.drag) return;
    if (event.pointerType === "touch" && Math.abs(event.clientX - this.drag.x) < LEAST_SWIPE)
      return;
    this.range = [this.drag.from, place];
    this.draw();
  }

  onKey(event) {
    const last = this.columns.length - 1;
    const at = this.range?.[1];
    const to = {
      ArrowLeft: Math.max(0, (at ?? last + 1) - 1),
      ArrowRight: Math.min(last, (at ?? -1) + 1),
      Home: 0,
      End: last,
    }[event.key];
    if (to !== undefined) this.range = [event.shiftKey && this.range ? this.range[0] : to, to];
    else if (event.key === "Escape") this.range = null;
    else return;
    event.preventDefault();
    this.onChange(true);
  }

  draw() {
    if (!this.length) return;
    const context = blankCanvas(this.canvas);
    const width = this.canvas.clientWidth;
    const floor = this.canvas.clientHeight - AXIS_HEIGHT;
    const toX = (time) => ((time - this.start) / this.length) * width;
    const peak = Math.max(...this.loads.map((loads) => loads.reduce((sum, load) => sum + load)));
    // A column is often a sample or two over a whole number of CPUs.
    const top = peak > 0.2 || !peak ? Math.max(1, Math.ceil(peak - 0.1)) : Number(peak.toFixed(3));
    const chosen = new Set(this.chosen);
    this.columns.forEach((column, place) => {
      const span = toX(column.end) - toX(column.start);
      const fill = (y, height) =>
        context.fillRect(toX(column.start), y, span > 4 ? span - 1 : span, height);
      context.globalAlpha = 1;
      context.fillStyle = themeValue(this.range && chosen.has(column) ? "--chosen" : "--hover");
      fill(0, floor);
      context.globalAlpha = chosen.has(column) ? 1 : 0.25;
      let y = floor;
      this.loads[place].forEach((load, category) => {
        const height = (load / top) * floor;
        y -= height;
        context.fillStyle = categoryShades[category].colour;
        fill(y, height);
      });
    });
    context.globalAlpha = 1;
    const rssScale = drawRss(context, toX, floor);
    context.font = "11px system-ui, sans-serif";
    context.fillStyle = themeValue("--quiet");
    const labels = [
      ["left", 0, clockText(this.start)],
      [
        "center",
        width / 2,
        `full height: ${top} ${this.waiting ? "waiting thread" : "CPU"}${top > 1 ? "s" : ""}${rssScale}`,
      ],
      ["right", width, clockText(this.start + this.length)],
    ];
    for (const [align, x, text] of labels) {
      context.textAlign = align;
      context.fillText(text, x, floor + 12);
    }
  }
}
