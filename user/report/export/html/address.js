// Keeps what the reader has chosen in the address, so that it survives a reload, Back and sharing.
// An address may come from anyone: each part of the page checks the values that it is given.

export const readAddress = () => new URLSearchParams(window.location.hash.slice(1));

// Empty values are left out. A small step, such as a typed letter, adds nothing to the history.
export function writeAddress(values, isSmallStep) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value)).toString();
  if (text === readAddress().toString()) return;
  window.history[isSmallStep ? "replaceState" : "pushState"](null, "", `#${text}`);
}
