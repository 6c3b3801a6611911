// Every view is in the URL's query. Parameters that the page does not own are carried along.

const OWNED = new Set(
  `view test target branch failure run tab step at kind quote nth llm inspect node show frames search group sort build
   status device label survey trail pick mode t base vs basesession vssession lane q`.split(/\s+/),
);

// Kept here as well as in the address bar, which a sandboxed page may not change.
let query = new URLSearchParams(location.search);
let redraw = () => {};
const newVisit = () => Math.random();
let currentVisit = newVisit();

export const param = (name) => query.get(name);
export const params = (name) => query.getAll(name);

function withChanges(entries, changes) {
  const next = new URLSearchParams(entries);
  for (const [name, value] of Object.entries(changes)) {
    next.delete(name);
    for (const item of [value].flat()) if (item != null && item !== "") next.append(name, item);
  }
  return `?${next}`.replaceAll("%2C", ",");
}

/** The address of another view. */
export function to(changes) {
  const foreign = [...query].filter(([name]) => !OWNED.has(name));
  return withChanges(foreign, changes);
}

/** The address of this view with some parameters changed. */
export const here = (changes) => withChanges(query, changes);

/** Tells one step of the browser's history from another, even if they have the same address. */
export const visit = () => currentVisit;

function record(method, address) {
  query = new URLSearchParams(address);
  try {
    history[method]({ visit: currentVisit }, "", address);
  } catch {
    // The view still changes; only the address bar does not.
  }
}

/** Notes a change that the view has already drawn. */
export const remember = (changes) => record("replaceState", here(changes));

/** Draws the same view again, since what it shows has changed. */
export const refresh = () => redraw();

export function go(address) {
  // The first visit has no mark until it is left.
  remember({});
  currentVisit = newVisit();
  record("pushState", address);
  redraw();
}

export function followLinks(draw) {
  redraw = draw;
  addEventListener("popstate", ({ state }) => {
    currentVisit = state?.visit ?? newVisit();
    query = new URLSearchParams(location.search);
    draw();
  });
  document.addEventListener("click", (event) => {
    const address = event.target.closest?.("a")?.getAttribute("href");
    if (!address?.startsWith("?") || event.defaultPrevented) return;
    if (event.metaKey || event.ctrlKey || event.shiftKey || event.altKey) return;
    event.preventDefault();
    go(address);
  });
}

/** The text as an http(s) URL, or null. A relative one counts only when a base is given. */
export function webUrl(text, base) {
  const url = typeof text === "string" && URL.canParse(text, base) ? new URL(text, base) : null;
  return url && ["http:", "https:"].includes(url.protocol) ? url : null;
}
