// Colours one line of source. It only helps the eye, so a line is judged without its neighbours.
import { make } from "./dom.js";

const KEYWORDS = [
  "and as assert async await break case catch class const continue def del do elif else enum",
  "except False finally fn for from func function if import in is lambda let None not or pass",
  "raise return static struct switch True try var while with yield",
]
  .join(" ")
  .replaceAll(" ", "|");

const tokenPattern = (comment) =>
  new RegExp(
    [
      `(?<comment>${comment})`,
      String.raw`(?<string>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')`,
      String.raw`(?<number>\b\d[\w.]*)`,
      String.raw`(?<keyword>\b(?:${KEYWORDS})\b|^\s*@[\w.]+)`,
    ].join("|"),
    "g",
  );

const HASH_TOKENS = tokenPattern("#.*");
const SLASH_TOKENS = tokenPattern(String.raw`//.*|/\*.*?(?:\*/|$)`);
const LONGEST_LINE = 500;

// Returns strings and elements.
export function highlight(line, path) {
  const text = line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE)}…` : line;
  const slashes = /\.([ch](c|h|pp|xx)?|rs|go|java|[cm]?js|ts)$/.test(path);
  const parts = [];
  let at = 0;
  for (const match of text.matchAll(slashes ? SLASH_TOKENS : HASH_TOKENS)) {
    const [kind] = Object.entries(match.groups).find(([, token]) => token !== undefined);
    parts.push(text.slice(at, match.index), make("span", kind, match[0]));
    at = match.index + match[0].length;
  }
  return [...parts, text.slice(at)];
}
