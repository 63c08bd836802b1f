// Draws the flame graph, root at the top, and follows the mouse and the keyboard in it.
import { cpuText } from "./cells.js";
import { data, filePath } from "./data.js";
import { blankCanvas, byId, duration, make, percent, showTip, swatch, themeValue } from "./dom.js";
import { FlameTree, pathOf } from "./flame_tree.js";

const FRAME_HEIGHT = 19;
const NARROWEST_FRAME = 0.5;
const NARROWEST_REVEALED = 40; // one that is to be shown is zoomed to if it is narrower

const frameName = (node) => (node.parent ? data.functions[node.fn].name : "all");

export class Flame {
  // `onChoice` is called when the reader changes the graph, with the site of a chosen frame.
  constructor(samples, onChoice) {
    Object.assign(this, { samples, onChoice, rows: [], path: [] });
    Object.assign(this, { canvas: byId("flame"), scroller: byId("flame-scroll") });
    const shades = new Set(data.functions.map((each) => each.shade));
    for (const shade of data.shades.filter((_, number) => shades.has(number)))
      byId("key").append(make("span", "", swatch(shade), shade.label));
    for (const id of ["own-code", "inverted"])
      byId(id).addEventListener("change", () => {
        this.show(this.figures);
        onChoice();
      });
    byId("unzoom").addEventListener("click", () => {
      this.choose(this.tree.root);
      this.canvas.focus();
    });
    this.canvas.addEventListener("click", (event) => this.choose(this.nodeAt(event)));
    this.canvas.addEventListener("keydown", (event) => this.onKey(event));
    this.canvas.addEventListener("pointermove", (event) => {
      const node = this.nodeAt(event);
      showTip(event, node && this.describe(node));
    });
    this.canvas.addEventListener("pointerleave", (event) => showTip(event, null));
    this.scroller.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.tree && this.layOut()).observe(this.scroller);
  }

  get state() {
    const flag = (id) => byId(id).checked && 1;
    return { zoom: this.path.join("."), mine: flag("own-code"), inverted: flag("inverted") };
  }

  restore(address) {
    this.path = address.get("zoom")?.split(".").map(Number) ?? [];
    byId("own-code").checked = address.has("mine");
    byId("inverted").checked = address.has("inverted");
  }

  show(figures) {
    this.figures = figures;
    this.waiting = figures.measure !== "cpu";
    this.tree = new FlameTree(this.samples, figures.weights[figures.measure], {
      ownCode: byId("own-code").checked,
      inverted: byId("inverted").checked,
    });
    this.zoom(this.tree.nodeAt(this.path));
  }

  // `found` has a flag for each function, or is null.
  highlight(found) {
    this.found = found;
    this.draw();
  }

  // Brings a frame of one of the flagged sites into view. Returns false if the graph has none.
  reveal(flags) {
    const node = this.tree.heaviestWith(flags);
    if (!node) return false;
    const isClear = () =>
      this.rows[node.depth]?.includes(node) && this.span(node)[1] >= NARROWEST_REVEALED;
    if (!isClear()) this.zoom(this.tree.root);
    if (!isClear()) this.zoom(node);
    this.moveTo(node);
    return true;
  }

  describe(node) {
    const amount = this.waiting
      ? `${duration(node.value)} ${this.figures.measure === "idle" ? "idle" : "waiting"}`
      : cpuText(node.value);
    const share = percent(node.value, this.tree.root.value);
    const lines = [frameName(node), `${share}, ${amount}`];
    return node.parent && filePath(node.fn) ? [...lines, filePath(node.fn)] : lines;
  }

  zoom(node) {
    this.zoomed = node;
    this.path = pathOf(node);
    byId("unzoom").hidden = !node.parent;
    this.layOut();
    this.scroller.scrollTop = (node.depth - 3) * FRAME_HEIGHT;
    this.moveTo(node);
  }

  choose(node) {
    if (!node) return;
    this.zoom(node);
    this.onChoice(node.parent && this.tree.hottestSite(node));
  }

  moveTo(node) {
    this.current = node;
    const top = node.depth * FRAME_HEIGHT;
    const least = top + FRAME_HEIGHT - this.scroller.clientHeight;
    this.scroller.scrollTop = Math.max(least, Math.min(top, this.scroller.scrollTop));
    byId("flame-status").textContent = node.parent
      ? this.describe(node).slice(0, 2).join(": ")
      : "Click a frame to zoom in and open its line.";
    this.draw();
  }

  onKey(event) {
    const row = this.rows[this.current.depth] ?? [];
    const place = row.indexOf(this.current);
    const moves = {
      ArrowUp: this.current.parent,
      ArrowDown: this.rows[this.current.depth + 1]?.find((node) => node.parent === this.current),
      ArrowLeft: row[place - 1],
      ArrowRight: row[place + 1],
    };
    if (event.key in moves) this.moveTo(moves[event.key] ?? this.current);
    else if (event.key === "Enter" || event.key === " ") this.choose(this.current);
    else if (event.key === "Escape") this.choose(this.tree.root);
    else return;
    event.preventDefault();
  }

  // Finds the nodes that are wide enough to see, row by row.
  layOut() {
    const least = (NARROWEST_FRAME * this.zoomed.value) / Math.max(1, this.canvas.clientWidth);
    const wideChildren = (node) => this.tree.children(node).filter(({ value }) => value >= least);
    this.rows = [];
    for (let node = this.zoomed.parent; node; node = node.parent) this.rows[node.depth] = [node];
    for (let row = [this.zoomed]; row[0]?.value; row = row.flatMap(wideChildren))
      this.rows.push(row);
    byId("flame-extent").style.height = `${this.rows.length * FRAME_HEIGHT}px`;
    this.canvas.style.height = `${this.scroller.clientHeight}px`;
    this.draw();
  }

  span(node) {
    const width = this.canvas.clientWidth;
    if (node.depth <= this.zoomed.depth) return [0, width];
    const scale = width / this.zoomed.value;
    return [(node.left - this.zoomed.left) * scale, node.value * scale];
  }

  nodeAt(event) {
    const depth = Math.floor((event.offsetY + this.scroller.scrollTop) / FRAME_HEIGHT);
    return this.rows[depth]?.find((node) => {
      const [x, width] = this.span(node);
      return event.offsetX >= x && event.offsetX < x + width;
    });
  }

  draw() {
    const context = blankCanvas(this.canvas);
    const { scrollTop, clientHeight } = this.scroller;
    context.font = `11px ${themeValue("--mono")}`;
    const pen = {
      context,
      ink: themeValue("--ink"),
      quiet: themeValue("--quiet"),
      plain: themeValue("--total"),
      letter: context.measureText("m").width,
    };
    const first = Math.max(0, Math.floor(scrollTop / FRAME_HEIGHT));
    const visible = this.rows.slice(first, first + Math.ceil(clientHeight / FRAME_HEIGHT) + 1);
    for (const node of visible.flat())
      this.drawFrame(pen, node, node.depth * FRAME_HEIGHT - scrollTop);
    if (this.rows.length) return;
    context.fillStyle = pen.quiet;
    context.fillText(this.waiting ? "No waits." : "No CPU samples.", 4, 14);
  }

  drawFrame({ context, ink, quiet, plain, letter }, node, y) {
    const [x, span] = this.span(node);
    const width = span > 3 ? span - 1 : span;
    const lit = node.parent && (this.found ? this.found[node.fn] : node.depth >= this.zoomed.depth);
    context.fillStyle = lit ? data.shades[data.functions[node.fn].shade].colour : plain;
    context.beginPath();
    context.roundRect(x, y, width, FRAME_HEIGHT - 1, 3);
    context.fill();
    if (node === this.current && node.parent) {
      context.strokeStyle = ink;
      context.lineWidth = 2;
      context.stroke();
    }
    const room = Math.floor((width - 8) / letter);
    if (room < 3) return;
    const name = frameName(node);
    context.fillStyle = lit ? "#14181d" : quiet;
    context.fillText(
      fitName(name, room, node.parent && data.functions[node.fn].dotted),
      x + 4,
      y + 13,
      width - 6,
    );
  }
}

// What tells Python's functions apart is the end of the dotted name, so the start goes first.
function fitName(name, room, isDotted) {
  if (name.length <= room) return name;
  const bare = name.split("(")[0] || name;
  if (bare.length <= room) return bare;
  const parts = isDotted ? bare.split(".") : [bare];
  while (parts.length > 1 && parts.join(".").length > room) parts.shift();
  const end = parts.join(".");
  return end.length <= room ? end : `${end.slice(0, room - 1)}…`;
}
