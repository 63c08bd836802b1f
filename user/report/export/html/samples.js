// Reads the stream that report/export/html_stacks.h describes.
import { byId } from "./dom.js";

// User time, then sys time, then the causes of waits in order, and last the idle waits.
export const SAMPLE_USER = 0;
export const SAMPLE_FIRST_WAIT = 2;

async function inflate(base64) {
  const text = atob(base64);
  const packed = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) packed[i] = text.charCodeAt(i);
  const source = new ReadableStream({
    start(controller) {
      controller.enqueue(packed);
      controller.close();
    },
  });
  const stream = source.pipeThrough(new DecompressionStream("gzip"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

// Returns `traces`, and `frames`, which holds the sites of each from its `start` to its `end`.
// A trace's `rows` hold four numbers each: thread, interval, kind and amount.
export async function readSamples() {
  const bytes = await inflate(byId("samples").textContent);
  let at = 0;
  const next = () => {
    let byte = bytes[at++];
    let number = byte & 0x7f;
    // Nanoseconds outgrow the 32 bits that shifts work on.
    for (let scale = 128; byte & 0x80; scale *= 128) {
      byte = bytes[at++];
      number += (byte & 0x7f) * scale;
    }
    return number;
  };

  const traces = [];
  const frames = new Uint32Array(bytes.length);
  for (let end = 0; at < bytes.length; ) {
    const start = end;
    for (let depth = next(); depth > 0; depth--) frames[end++] = next();
    const trace = {
      start,
      end,
      category: next(),
      startUp: next(),
      paying: next(),
      beneath: next(),
      rows: [],
    };
    for (let count = 4 * next(); count > 0; count--) trace.rows.push(next());
    traces.push(trace);
  }
  return { traces, frames };
}
