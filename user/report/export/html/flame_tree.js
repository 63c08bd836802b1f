// Stacks merged into a tree of functions. A node's children are found when first asked for, so
// frames too narrow to draw cost nothing.
import { best } from "./cells.js";
import { data, lineText, siteFunctions, sites } from "./data.js";

// A stack with nothing of the user's keeps the function that pays for it.
function ownCodeOnly({ traces, frames }) {
  const own = Uint8Array.from(siteFunctions, (fn) => data.functions[fn].user);
  const kept = new Uint32Array(frames.length);
  let end = 0;
  const shortened = traces.map((trace) => {
    const start = end;
    for (let i = trace.start; i < trace.end; i++) if (own[frames[i]]) kept[end++] = frames[i];
    if (end === start) kept[end++] = trace.paying;
    return { start, end, paying: trace.paying };
  });
  return { traces: shortened, frames: kept };
}

function holds(frames, { start, end }, flags) {
  for (let i = start; i < end; i++) if (flags[frames[i]]) return true;
  return false;
}

// The weight of the stacks that have any of the flagged sites.
export const weightWith = ({ traces, frames }, weights, flags) =>
  weights.reduce(
    (sum, weight, n) => (weight && holds(frames, traces[n], flags) ? sum + weight : sum),
    0,
  );

export const pathOf = (node) => (node.parent ? [...pathOf(node.parent), node.fn] : []);

export class FlameTree {
  // `weights` has an entry for each trace.
  constructor(samples, weights, { ownCode, inverted }) {
    Object.assign(this, ownCode ? ownCodeOnly(samples) : samples, { weights, inverted });
    this.root = { fn: null, parent: null, depth: 0, left: 0, value: 0, members: [] };
    weights.forEach((weight, number) => {
      if (weight) this.root.members.push(number);
      this.root.value += weight;
    });
  }

  // Where in `frames` a trace is at some depth of the tree.
  position(trace, depth) {
    return this.inverted ? trace.end - depth : trace.start + depth - 1;
  }

  // The widest first.
  children(node) {
    if (node.children) return node.children;
    const depth = node.depth + 1;
    const found = new Map();
    let child = null;
    for (const number of node.members) {
      const trace = this.traces[number];
      if (trace.end - trace.start < depth) continue;
      const fn = siteFunctions[this.frames[this.position(trace, depth)]];
      if (child?.fn !== fn) child = found.get(fn);
      if (!child) {
        child = { fn, parent: node, depth, left: 0, value: 0, members: [] };
        found.set(fn, child);
      }
      child.members.push(number);
      child.value += this.weights[number];
    }
    node.children = [...found.values()].sort((a, b) => b.value - a.value || a.fn - b.fn);
    let left = node.left;
    for (const each of node.children) {
      each.left = left;
      left += each.value;
    }
    return node.children;
  }

  // The node with these functions from the root, or its nearest ancestor that is here.
  nodeAt(path) {
    let node = this.root;
    for (const fn of path) {
      const child = this.children(node).find((each) => each.fn === fn);
      if (!child) break;
      node = child;
    }
    return node;
  }

  // A node of one of the flagged sites, by the way that most of their weight takes; or null.
  heaviestWith(flags) {
    const has = Uint8Array.from(this.traces, (trace) => holds(this.frames, trace, flags));
    const sum = (node, counts) =>
      node.members.reduce((total, n) => (counts(n) ? total + this.weights[n] : total), 0);
    for (let node = this.root; ; ) {
      const ways = this.children(node).map((child) => [child, sum(child, (n) => has[n])]);
      const [child, weight] = best(ways, (way) => way[1]) ?? [];
      if (!weight) return null;
      const here = (n) => flags[this.frames[this.position(this.traces[n], child.depth)]];
      if (sum(child, here)) return child;
      node = child;
    }
  }

  // The node's hottest line. Where there is no source, the nearest caller's line that has some.
  hottestSite(node) {
    const totals = new Map();
    const readable = (position) => lineText(sites[this.frames[position]]) !== undefined;
    for (const number of node.members) {
      const trace = this.traces[number];
      const own = this.position(trace, node.depth);
      let position = own;
      const stays = data.functions[node.fn].user;
      while (!stays && position >= trace.start && !readable(position)) position--;
      const site = this.frames[position < trace.start ? own : position];
      totals.set(site, (totals.get(site) ?? 0) + this.weights[number]);
    }
    return sites[best([...totals], (each) => each[1])[0]];
  }
}
