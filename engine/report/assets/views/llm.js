// A run's LLM calls, each opening to its transcript.

import { h } from "../dom.js";
import { count, dollars, duration, offset, plural, text, yaml } from "../format.js";
import { param, remember } from "../url.js";
import { stepTitle } from "./entries.js";
import { absence, card, code, disclosure, payload } from "./widgets.js";

const list = (value) => (Array.isArray(value) ? value : []);
const message = (role, content) => h("div.message", h("span.chip", role), content);

function conversation({ said = [] }, kept) {
  const told = (...roles) =>
    said
      .filter(([role]) => roles.includes(role))
      .map(([role, words]) => message(role, code(typeof words === "string" ? words : yaml(words))));
  return [
    list(kept?.llmMessages).map((item) =>
      message([item?.role, item?.toolName].filter(Boolean).map(text).join(" · "), code(text(item?.message))),
    ),
    told("system", "user", "assistant"),
    list(kept?.llmResponse).map((item) => message("response", payload(item))),
    told("chose"),
  ];
}

export async function llm(opened) {
  const { data, absent } = await opened.part("llm");
  const calls = opened.llmCalls;
  const total = (key) =>
    calls.some((call) => call[key] == null) ? null : calls.reduce((sum, call) => sum + call[key], 0);
  function draw(call, index) {
    const instructions = call.said?.find(([role]) => role === "instructions")?.[1];
    const cached = call.cachedTokens ? ` (${count(call.cachedTokens)} cached)` : "";
    const figures = [
      call.model,
      `${count(call.inputTokens)} in${cached}, ${count(call.outputTokens)} out`,
      duration(call.durationMs),
      dollars(call.cost),
    ];
    const summary = [
      h("span.time", offset(call.timeMs - opened.startMs)),
      h(
        "span.grow",
        h("span.lead", text(instructions) || stepTitle(call.row.step)),
        h("span.muted", figures.filter(Boolean).join(" · ")),
      ),
    ];
    const chosen = () => param("llm") === String(index);
    const ontoggle = (open) => (open || chosen()) && remember({ llm: open ? index : null });
    const element = disclosure(summary, () => conversation(call, data?.[call.file]), { open: chosen(), ontoggle });
    if (chosen()) element.dataset.arrive = "";
    return element;
  }
  const totals = `${count(total("inputTokens"))} tokens in, ${count(total("outputTokens"))} out · ${dollars(total("cost"))}`;
  return [
    absent && absence(opened.source.batch, opened.run, "llm", absent),
    card(plural(calls.length, "LLM call"), totals, h("div.rows", calls.map(draw))),
  ];
}
