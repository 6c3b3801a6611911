// Why a run failed: what `explain` found, at the top of its page.

import { h, later } from "../dom.js";
import { plural } from "../format.js";
import { canOpen } from "../model/run.js";
import { param } from "../url.js";
import { clueList, noteList, unanswered } from "./clues.js";
import { disclosure } from "./widgets.js";

const LEADING = 7;
const NOT_AMONG = "This report explains only its most recent failures, and this is not among them.";

async function found(source, run) {
  const answer = await source.answer?.("explain", run.id);
  if (!answer) return unanswered(source, "explain", NOT_AMONG, [run.id]);
  const { clues, compared, notes } = answer;
  const rest = clues.slice(LEADING);
  const uncompared = run.bare
    ? "Nothing was recorded of this run but its result, so it was not compared with runs that passed."
    : "This run was not compared with runs that passed: a report does that for as many as --explain allows, the latest first.";
  return [
    clueList(source.batch, clues.slice(0, LEADING), run),
    rest.length > 0 &&
      disclosure(plural(rest.length, "more line"), () => clueList(source.batch, rest, run), { classes: ".quiet" }),
    noteList(notes),
    !compared && (run.bare ? noteList([uncompared]) : unanswered(source, "explain", uncompared, [run.id])),
  ];
}

/** It is folded when the address leads to some part of the run, which it would push out of sight. */
export function explanation(source, run) {
  if (!["failed", "unfinished"].includes(run.status) || !canOpen(source.batch, run)) return null;
  const title = h("h2", run.status === "failed" ? "Why did it fail?" : "Why did it not finish?");
  const open = ["at", "step", "tab", "inspect", "llm"].every((name) => param(name) == null);
  return disclosure(title, () => later(h("div.stack.tight"), found(source, run)), {
    open,
    classes: ".card.compact.explanation",
  });
}
