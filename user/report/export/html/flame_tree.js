// Stacks merged into a tree of functions. A node's children are found when first asked for, so
// frames too narrow to draw cost nothing.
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

  // The node that stands where one of another tree did, or its nearest ancestor that is here.
  counterpart(other) {
    const path = [];
    for (let at = other; at?.parent; at = at.parent) path.push(at.fn);
    let node = this.root;
    for (const fn of path.reverse()) {
      const child = this.children(node).find((each) => each.fn === fn);
      if (!child) break;
      node = child;
    }
    return node;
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
    return sites[[...totals].reduce((best, each) => (each[1] > best[1] ? each : best))[0]];
  }

  // The weight of the stacks that have any of the flagged functions.
  weightWith(flags) {
    let weight = 0;
    for (const number of this.root.members) {
      const { start, end } = this.traces[number];
      let i = start;
      while (i < end && !flags[siteFunctions[this.frames[i]]]) i++;
      if (i < end) weight += this.weights[number];
    }
    return weight;
  }
}
