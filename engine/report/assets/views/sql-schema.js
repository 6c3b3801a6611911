// The tables, columns and macros that a query can use, with their meanings.

import { fill, h, later } from "../dom.js";
import { disclosure, empty, matcher, searchBox, withCode } from "./widgets.js";

const meaning = (words) => h("span.meaning", withCode(words));

const entry = (name, type, words) => h("p", h("code", name), type && h("span.type", ` ${type}`), meaning(words));

function listing({ tables, macros }, search) {
  const matches = matcher(search);
  const shown = tables.flatMap((table) => {
    const isNamed = matches(table.name);
    const columns = table.columns.filter((column) => isNamed || matches(table.name, column.name, column.meaning));
    if (!columns.length && !matches(table.meaning)) return [];
    const content = () => [meaning(table.meaning), columns.map((each) => entry(each.name, each.type, each.meaning))];
    return [disclosure(h("code", table.name), content, { open: !isNamed })];
  });
  const offered = macros.filter((macro) => matches(macro.signature, macro.meaning));
  return [
    h("div.rows.dense", shown),
    offered.length > 0 && [
      h("h3", "Macros"),
      h(
        "div.rows.dense",
        offered.map((macro) => entry(macro.signature, null, macro.meaning)),
      ),
    ],
    shown.length + offered.length === 0 && empty("Nothing matches."),
  ];
}

export function schemaPanel(source) {
  async function content() {
    const schema = await source.schema();
    const list = h("div", listing(schema, ""));
    return [searchBox("Find a column", "", (search) => fill(list, listing(schema, search))), list];
  }
  return h("section.card.schema", h("header", h("h2", "Tables")), later(h("div"), content()));
}
