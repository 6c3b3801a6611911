// Selectors, in Trailblaze's grammar, that match one node of a tree and no other. The sturdiest come first.

// For each driver, the selector keys that hold an id, words, and a type, best first.
const MAESTRO = {
  id: ["resourceIdRegex"],
  words: ["textRegex", "accessibilityTextRegex", "hintTextRegex"],
  type: ["classNameRegex"],
};
const KEYS = new Map(
  Object.entries({
    androidAccessibility: {
      id: ["uniqueId", "composeTestTagRegex", "resourceIdRegex"],
      words: ["textRegex", "contentDescriptionRegex", "hintTextRegex", "labeledByTextRegex", "paneTitleRegex"],
      type: ["classNameRegex"],
    },
    androidView: {
      id: ["resourceIdRegex", "tagRegex"],
      words: ["textRegex", "contentDescriptionRegex", "hintTextRegex"],
      type: ["classNameRegex"],
    },
    androidMaestro: MAESTRO,
    iosMaestro: MAESTRO,
    iosAxe: { id: ["uniqueId"], words: ["labelRegex", "titleRegex", "valueRegex"], type: ["typeRegex", "roleRegex"] },
    compose: { id: ["testTag"], words: ["textRegex", "contentDescriptionRegex", "paneTitleRegex"], type: ["role"] },
    web: { id: ["dataTestId", "cssSelector"], words: ["ariaNameRegex"], type: ["ariaRole"] },
  }),
);
const MOST_SHOWN = 6;
const MOST_NEIGHBOURS = 12;
const SIDES = {
  below: (node, anchor) => node.top - anchor.bottom,
  rightOf: (node, anchor) => node.left - anchor.right,
  above: (node, anchor) => anchor.top - node.bottom,
  leftOf: (node, anchor) => anchor.left - node.right,
};

const escaped = (value) => value.replace(/[\\^$.|?*+()[\]{}]/g, "\\$&");

function valueOf({ detail }, key) {
  if (key !== "textRegex") return detail[key.replace(/Regex$/, "")];
  if (detail.class === "compose") return detail.editableText ?? detail.text ?? detail.contentDescription;
  return detail.text ?? detail.hintText ?? detail.contentDescription ?? detail.accessibilityText;
}

/** The iOS application and its windows carry the app's name, so selectors for words pass them over. */
const carriesAppName = ({ detail }) =>
  detail.class === "iosAxe" && [detail.type, detail.role].some((name) => /^(AX)?(Application|Window)$/.test(name));

/** A selector made of a node's own values for some keys, with the test that it stands for. */
function condition(node, keys) {
  const driver = node.detail.class;
  const fold = (value) => (driver.endsWith("Maestro") ? value.toLowerCase() : value);
  const wanted = keys.map((key) => [key, valueOf(node, key)]);
  const written = (key, value) => (key.endsWith("Regex") ? escaped(value) : value);
  const onlyWords = keys.length > 0 && keys.every((key) => KEYS.get(driver).words.includes(key));
  return {
    selector: { [driver]: Object.fromEntries(wanted.map(([key, value]) => [key, written(key, value)])) },
    onlyWords,
    test: (other) =>
      other.detail.class === driver &&
      other.detail.accessibilityProjectionOnly !== true &&
      !(onlyWords && carriesAppName(other)) &&
      wanted.every(([key, value]) => {
        const actual = valueOf(other, key);
        return typeof actual === "string" && (fold(actual) === fold(value) || actual === written(key, value));
      }),
  };
}

/** What the node says of itself, from the most telling to the least. `telling` is false for a bare type. */
function ownConditions(node) {
  const has = (key) => typeof valueOf(node, key) === "string" && valueOf(node, key).trim() !== "";
  const keys = KEYS.get(node.detail.class);
  if (!keys) return [];
  const [ids, words, types] = [keys.id, keys.words, keys.type].map((group) => group.filter(has));
  const both = (first, second) => (first.length && second.length ? [[first[0], second[0]]] : []);
  const groups = [
    ["By id", ids.map((key) => [key])],
    ["By text", words.map((key) => [key])],
    ["By id and text", both(ids, words)],
    ["By type and text", both(types, words)],
    ["By type and id", both(types, ids)],
    ["By type", types.length ? [[types[0]]] : [[]]],
  ];
  return groups.flatMap(([why, lists]) =>
    lists.map((list) => ({ why, telling: why !== "By type", ...condition(node, list) })),
  );
}

function* candidates(nodes, node) {
  const own = ownConditions(node);
  const [base] = own;
  if (!base) return;
  const alone = (other) =>
    ownConditions(other).find(({ telling, test }) => telling && test(other) && nodes.filter(test).length === 1);
  const related = (why, relation, test) => ({
    why,
    selector: { ...base.selector, ...relation },
    test: (other) => base.test(other) && test(other),
  });
  yield* own.filter(({ telling }) => telling);

  const descendants = nodes.slice(node.index + 1, node.end);
  for (const inner of descendants.filter((other) => ownConditions(other)[0]?.telling).slice(0, MOST_NEIGHBOURS)) {
    const { selector, test } = alone(inner) ?? ownConditions(inner)[0];
    yield inner.parent === node
      ? related("By its child", { containsChild: selector }, (other) => other.children.some(test))
      : related("By what it holds", { containsDescendants: [selector] }, (other) =>
          nodes.slice(other.index + 1, other.end).some(test),
        );
  }
  for (let outer = node.parent; outer; outer = outer.parent) {
    const anchor = alone(outer);
    const inside = (other) => outer.index < other.index && other.index < outer.end;
    if (anchor) yield related("By its container", { childOf: anchor.selector }, inside);
  }
  yield* own.filter(({ telling }) => !telling);

  if (node.bounds) {
    const distance = ({ bounds }) => Math.hypot(bounds.left - node.bounds.left, bounds.top - node.bounds.top);
    const near = nodes.filter((other) => other !== node && other.bounds && ownConditions(other)[0]?.telling);
    for (const neighbour of near.sort((a, b) => distance(a) - distance(b)).slice(0, MOST_NEIGHBOURS)) {
      const anchor = alone(neighbour);
      for (const [side, gap] of anchor ? Object.entries(SIDES) : []) {
        const beside = (other) => Boolean(other.bounds) && gap(other.bounds, neighbour.bounds) >= 0;
        yield related("By a neighbour", { [side]: anchor.selector }, beside);
      }
    }
  }
  const corner = ({ bounds }, side) => bounds?.[side] ?? Number.MAX_SAFE_INTEGER;
  const counted = own.find(({ test }) => test(node));
  if (!counted) return;
  const ordered = nodes
    .filter(counted.test)
    .sort((a, b) => corner(a, "top") - corner(b, "top") || corner(a, "left") - corner(b, "left"));
  if (ordered.length > 1) {
    const selector = { ...counted.selector, index: ordered.indexOf(node) };
    yield { why: "By position, which any change to the screen can break", selector, test: (other) => other === node };
  }
}

/** `{ why, selector }` for one of the nodes that `flatten` gave; at most one of each kind of relation. */
export function selectorsFor(nodes, node) {
  const found = new Map();
  for (const { why, selector, test } of candidates(nodes, node)) {
    const kind = why === "By id" ? JSON.stringify(selector) : why;
    if (!found.has(kind) && test(node) && nodes.filter(test).length === 1) found.set(kind, { why, selector });
    if (found.size === MOST_SHOWN) break;
  }
  return [...found.values()];
}
