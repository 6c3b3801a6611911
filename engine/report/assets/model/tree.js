// A captured view tree, of either kind, as a flat list of nodes in pre-order.

const pair = (value, separator) =>
  String(value ?? "")
    .split(separator)
    .map(Number);

function genericBounds({ x1 = 0, y1 = 0, x2 = 0, y2 = 0, centerPoint, dimensions }) {
  if (x1 || y1 || x2 || y2) return { left: x1, top: y1, right: x2, bottom: y2 };
  const [[x, y], [width, height]] = [pair(centerPoint, ","), pair(dimensions, "x")];
  if (![x, y, width, height].every(Number.isFinite)) return null;
  return { left: x - width / 2, top: y - height / 2, right: x + width / 2, bottom: y + height / 2 };
}

function boundsOf(raw) {
  const given = raw.driverDetail ? raw.bounds : genericBounds(raw);
  const { left = 0, top = 0, right = 0, bottom = 0 } = given ?? {};
  return given && [left, top, right, bottom].every(Number.isFinite) ? { left, top, right, bottom } : null;
}

/** A generic node in the terms of the driver that selectors for this platform are written for. */
function genericDetail({ children, nodeId, x1, y1, x2, y2, centerPoint, dimensions, ...fields }, platform) {
  if (platform === "web") return { class: "web", ariaRole: fields.className, ariaName: fields.text };
  return { ...fields, class: platform === "ios" ? "iosMaestro" : "androidMaestro" };
}

/** Each node has `index`, `end` (one past its last descendant), `depth`, `parent`, `children`, `detail` and `bounds`. */
export function flatten(root, platform) {
  const nodes = [];
  (function visit(raw, parent) {
    const node = {
      index: nodes.length,
      depth: parent ? parent.depth + 1 : 0,
      parent,
      detail: raw.driverDetail ?? genericDetail(raw, platform),
      bounds: boundsOf(raw),
    };
    nodes.push(node);
    node.children = (Array.isArray(raw.children) ? raw.children : [])
      .filter(Boolean)
      .map((child) => visit(child, node));
    node.end = nodes.length;
    return node;
  })(root, null);
  return nodes;
}

const first = (detail, fields) =>
  fields.map((field) => detail[field]).find((value) => value && typeof value === "string");

export function describe({ detail }) {
  return {
    type: first(detail, ["className", "type", "role", "ariaRole"])?.split(".").at(-1) ?? "node",
    words: first(detail, [
      "text",
      "editableText",
      "label",
      "ariaName",
      "contentDescription",
      "accessibilityText",
      "hintText",
    ]),
    id: first(detail, ["resourceId", "testTag", "composeTestTag", "dataTestId", "uniqueId"])?.split(":id/").at(-1),
  };
}

/** The smallest node under a point; of equals, the one drawn last. */
export function nodeAt(nodes, x, y) {
  const area = ({ bounds }) => (bounds.right - bounds.left) * (bounds.bottom - bounds.top);
  const under = nodes.filter(({ bounds: b }) => b && b.left <= x && x < b.right && b.top <= y && y < b.bottom);
  return under.reduce((best, node) => (area(node) <= area(best) ? node : best), under[0]);
}
