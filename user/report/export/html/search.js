// What a search matches: functions by name or file, and else the text of sampled lines too.
import { baseName, data, filePath, lineText, sites } from "./data.js";

// Returns a flag for each function and one for each site, or null if there is nothing to look for.
export function search(text) {
  const wanted = text.trim().toLowerCase();
  if (!wanted) return null;
  const has = (name) => Boolean(name?.toLowerCase().includes(wanted));
  const named = data.functions.map(({ name }, fn) => has(name) || has(baseName(filePath(fn))));
  // The lines that call one of the reader's own functions would only hide it among its callers.
  const byText = !named.some((flag, fn) => flag && data.functions[fn].user);
  const found = { functions: [...named], sites: [] };
  for (const site of sites) {
    const flag = named[site.fn] || (byText && has(lineText(site)));
    found.sites.push(flag);
    found.functions[site.fn] ||= flag;
  }
  return found;
}
