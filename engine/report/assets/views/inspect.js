// A captured view tree beside its screen. Choosing a node gives the selectors that match it alone.

import { fill, h, svg } from "../dom.js";
import { cut, offset, yaml } from "../format.js";
import { selectorsFor } from "../model/selectors.js";
import { describe, flatten, nodeAt } from "../model/tree.js";
import { param, remember } from "../url.js";
import { steerByKeys } from "./keys.js";
import { screenshot } from "./screenshot.js";
import { absence, choice, code, copyButton, empty, facts, notice } from "./widgets.js";

const WIDEST_INDENT = 170;

const box = (spec, { left, top, right, bottom }) =>
  svg(spec, { x: left, y: top, width: Math.max(0, right - left), height: Math.max(0, bottom - top) });

function nodeDetails(nodes, node) {
  const suggestion = ({ why, selector }) =>
    h(
      "li",
      h(
        "div.toolbar",
        h("span.muted.grow", why),
        copyButton("Copy", () => yaml(selector)),
      ),
      code(yaml(selector)),
    );
  const selectors = selectorsFor(nodes, node);
  const { bounds } = node;
  return [
    h("h2", "Selectors that match it alone"),
    selectors.length ? h("ol.selectors", selectors.map(suggestion)) : h("p.muted", "No selector can reach this node."),
    h("h2", "Properties"),
    facts([
      ["bounds", bounds && `${bounds.left}, ${bounds.top} to ${bounds.right}, ${bounds.bottom}`],
      ...Object.entries(node.detail).map(([key, value]) => [key, value === false ? "false" : value]),
    ]),
  ];
}

function explorer(opened, frame, nodes) {
  const details = h(
    "div.card.stack.tight.node",
    empty("Choose a node, in the tree or on the screen, for its selectors."),
  );
  const highlight = svg("g");
  const indent = Math.min(14, WIDEST_INDENT / nodes.reduce((most, { depth }) => Math.max(most, depth), 1));
  const lines = nodes.map((node) => {
    const { type, words, id } = describe(node);
    const attributes = {
      role: "treeitem",
      "aria-level": node.depth + 1,
      tabindex: node.index ? -1 : 0,
      style: { "--indent": `${node.depth * indent}px` },
    };
    return h(
      "button",
      { ...attributes, onclick: () => select(node) },
      h("span.muted", type),
      words && h("b", cut(words, 80)),
      id && h("code", `#${id}`),
    );
  });
  let current = nodes[0];
  function show(node) {
    lines[current.index].removeAttribute("aria-selected");
    lines[current.index].tabIndex = -1;
    current = node;
    lines[node.index].setAttribute("aria-selected", "true");
    lines[node.index].tabIndex = 0;
    fill(highlight, node.bounds && box("rect.chosen", node.bounds));
    fill(details, nodeDetails(nodes, node));
    return lines[node.index];
  }
  function select(node) {
    remember({ node: node.index });
    show(node).focus();
  }
  function move(key) {
    const { index, parent, children } = current;
    const ways = { ArrowDown: nodes[index + 1], ArrowUp: nodes[index - 1], ArrowLeft: parent, ArrowRight: children[0] };
    if (ways[key]) select(ways[key]);
    return ways[key];
  }

  const boxed = nodes.filter(({ bounds }) => bounds);
  const size = ["right", "bottom"].map((side) => boxed.reduce((most, { bounds }) => Math.max(most, bounds[side]), 1));
  const screen = screenshot(opened, frame, {
    overlay: { size, content: [boxed.map(({ bounds }) => box("rect.outline", bounds)), highlight] },
  });
  screen.addEventListener("click", (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(highlight.getScreenCTM().inverse());
    const node = nodeAt(nodes, x, y);
    if (node) select(node);
  });
  const asked = /^\d+$/.test(param("node") ?? "") && nodes[Number(param("node"))];
  if (asked) show(asked).dataset.arrive = "";
  return h(
    "div.inspector",
    h("div.card", screen),
    steerByKeys(h("div.card.tree", { role: "tree", "aria-label": "View tree" }, lines), move),
    details,
  );
}

export async function inspect(opened) {
  const { source, run } = opened;
  const { data, absent } = await opened.part("trees");
  if (absent) return absence(source.batch, run, "trees", absent);
  const rowOf = new Map(opened.rows.flatMap((row) => row.records.map((record) => [record, row])));
  const frames = opened.records
    .filter(({ file }) => Object.hasOwn(data.byFile, file))
    .map((record) => ({ record, row: rowOf.get(record) ?? { name: record.name } }));
  const file = param("inspect") ?? (frames.findLast(({ row }) => row === opened.failure) ?? frames[0])?.record.file;
  const frame = frames.find(({ record }) => record.file === file);
  const options = frames.map(({ record, row }) => [
    record.file,
    `${offset(record.timeMs - opened.startMs)} ${row.name}`,
  ]);
  return [
    h(
      "div.toolbar",
      choice("Screen", "inspect", frame ? options : [[file, "Choose one"], ...options], file, { node: null }),
    ),
    frame?.record.treeIsPartial &&
      notice("Part of this tree is probably missing, so a selector may match more on the device."),
    frame
      ? explorer(opened, frame, flatten(data.trees[data.byFile[file]], run.platform))
      : absence(source.batch, run, "trees", "none"),
  ];
}
