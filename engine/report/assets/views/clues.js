// What the gate, `why` and `explain` have in common on a page: their lines, their evidence, and their absence.

import { h } from "../dom.js";
import { place } from "../format.js";
import { namedDevice } from "../model/batch.js";
import { canOpen } from "../model/run.js";
import { buildName, runLink, shellWord } from "./widgets.js";

/** A link to a cited record. One in another run than `own` names that run. */
export function citation(batch, evidence, own) {
  const run = batch.findById(evidence.session);
  if (!run || !canOpen(batch, run)) {
    const command = [
      "trailsift show STORE",
      ...[evidence.session, evidence.file && place(evidence)].filter(Boolean).map(shellWord),
    ];
    return h("span.cited.muted", "Not among these runs: ", h("code", command.join(" ")));
  }
  const at = evidence.file ? place(evidence) : null;
  if (run === own) return at && runLink(batch, run, { classes: ".cited", at }, h("code", at));
  const where = [buildName(run.build), namedDevice(run.device)].filter(Boolean).join(", ");
  return runLink(batch, run, { classes: ".cited", at, title: run.id }, where, at && [" ", h("code", at)]);
}

export function clueList(batch, clues, own) {
  const line = ({ label, text, remark, evidence }) => [
    h("dt", label),
    h(
      "dd",
      text && [h("span.said", text), " "],
      remark && [h(text ? "span.muted" : "span", remark), " "],
      evidence && citation(batch, evidence, own),
    ),
  ];
  return h("dl.facts.clues", clues.map(line));
}

export const noteList = (notes) =>
  notes.length > 0 &&
  h(
    "ul.notes",
    notes.map((note) => h("li", note)),
  );

/** Says why an answer is not here, and the command that gives it. */
export function unanswered({ batch }, question, reason, words) {
  const inputs = batch.kind === "viewer" ? "ZIPS" : "STORE";
  const command = h(
    "code",
    `trailsift ${question} ${inputs} ${words.map((word) => (word.startsWith("--") ? word : shellWord(word))).join(" ")}`,
  );
  if (batch.kind === "viewer")
    return h("p.notice.absent", `The viewer runs in the browser alone, and cannot work this out. Use `, command, ".");
  const said = batch.lostAnswers?.includes(question)
    ? "There was no room for it under this report's --max-size."
    : reason;
  return h("p.notice.absent", `${said} To ask, use `, command, " or ", h("code", "trailsift serve"), ".");
}
