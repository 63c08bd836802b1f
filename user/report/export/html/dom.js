// Small helpers for the document. Strings become text nodes, and are never parsed as markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

export function button(className, text, onClick) {
  const element = make("button", className, text);
  element.type = "button";
  element.addEventListener("click", onClick);
  return element;
}

export function swatch(shade) {
  const element = make("span", "swatch");
  element.style.background = shade.colour;
  element.title = shade.label;
  return element;
}

// A figure over a bar, whose length is `part` of the cell.
export function barCell(className, text, part, title) {
  const cell = make("td", `share ${className}`, text);
  if (part) cell.style.setProperty("--part", `${100 * part}%`);
  if (part) cell.title = title;
  return cell;
}

export function percent(part, whole) {
  if (!part) return "";
  const value = (100 * part) / whole;
  return value < 0.05 ? "<0.1%" : `${value.toFixed(1)}%`;
}

export function duration(seconds) {
  if (seconds > 0 && seconds < 0.0005) return "<1 ms";
  if (seconds > 0 && seconds < 0.0995) return `${Math.round(seconds * 1000)} ms`;
  return `${seconds.toFixed(seconds < 9.995 ? 2 : 1)} s`;
}

export const grouped = (count) => count.toLocaleString("en");

export const counted = (count, noun, ending = "s") =>
  `${grouped(count)} ${noun}${count === 1 ? "" : ending}`;

export const themeValue = (name) => getComputedStyle(document.body).getPropertyValue(name);

// Clears a canvas, and returns a context that measures in CSS pixels.
export function blankCanvas(canvas) {
  const scale = window.devicePixelRatio;
  canvas.width = Math.round(canvas.clientWidth * scale);
  canvas.height = Math.round(canvas.clientHeight * scale);
  const context = canvas.getContext("2d");
  context.scale(scale, scale);
  return context;
}

export function showTip(event, lines) {
  const tip = byId("tip");
  tip.hidden = !lines;
  if (!lines) return;
  tip.replaceChildren(...lines.map((line) => make("div", "", line)));
  tip.style.left = "0";
  const below = event.clientY + 18;
  const fits = below + tip.offsetHeight < window.innerHeight;
  const room = document.documentElement.clientWidth - tip.offsetWidth - 8;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 12, room))}px`;
  tip.style.top = `${fits ? below : event.clientY - tip.offsetHeight - 8}px`;
}

// Makes a table's rows one stop for Tab. Arrows move between them; Enter or a click chooses one.
export function makeRowsChoosable(body, choose) {
  const enter = (row) => {
    body.querySelector('[tabindex="0"]')?.setAttribute("tabindex", "-1");
    row.tabIndex = 0;
    row.focus();
  };
  body.addEventListener("click", (event) => {
    const row = event.target.closest("tr");
    // A drag that selects text ends in a click too.
    if (!row || !window.getSelection().isCollapsed) return;
    enter(row);
    choose(row);
  });
  body.addEventListener("keydown", (event) => {
    const row = event.target.closest("tr");
    const next = {
      ArrowDown: row.nextElementSibling,
      ArrowUp: row.previousElementSibling,
      Home: body.firstElementChild,
      End: body.lastElementChild,
    }[event.key];
    if (next) enter(next);
    else if (event.key === "Enter") choose(row);
    else return;
    event.preventDefault();
  });
}
