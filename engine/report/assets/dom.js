// Elements are built from nodes and text, never from markup, so nothing in a session can become HTML.

const SVG = "http://www.w3.org/2000/svg";

function build(create, spec, items) {
  const [tag, ...classes] = spec.split(".");
  const element = create(tag);
  element.classList.add(...classes.filter(Boolean));
  const attributes = items[0]?.constructor === Object ? items.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (value == null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") for (const [key, text] of Object.entries(value)) element.style.setProperty(key, text);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, items);
}

/** An element: `h("a.button", { href }, "Open")`. */
export const h = (spec, ...items) => build((tag) => document.createElement(tag), spec, items);

export const svg = (spec, ...items) => build((tag) => document.createElementNS(SVG, tag), spec, items);

/** Replaces an element's children. Lists are flattened, and null and false are left out. */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  for (const child of children.flat(Infinity)) if (child != null && child !== false) fragment.append(child);
  element.replaceChildren(fragment);
  return element;
}

/** An element that takes its children from a promise, or shows why it failed. */
export function later(element, promise) {
  element.setAttribute("aria-busy", "true");
  promise
    .then((children) => fill(element, children))
    .catch((error) => fill(element, h("p.notice.failed", { role: "alert" }, error.message)))
    .finally(() => element.removeAttribute("aria-busy"));
  return element;
}

export function download(name, blob) {
  const address = URL.createObjectURL(blob);
  h("a", { href: address, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
