// A finding, opening to its evidence. Each piece of evidence leads to its place in the run.

import { h } from "../dom.js";
import { place } from "../format.js";
import { absence, disclosure, payload, runLink } from "./widgets.js";

/** Its place, and what tells it from the other records there. */
function addressOf(evidence) {
  const { kind, detail } = evidence;
  return { at: place(evidence), kind, step: detail?.step, quote: detail?.text };
}

export function evidenceList(batch, run, { evidence, data }) {
  const item = (record) =>
    h(
      "li",
      h("span.chip", record.kind),
      h("span.grow", record.summary),
      runLink(batch, run, addressOf(record), h("code", place(record))),
    );
  return [
    evidence.length ? h("ul.evidence", evidence.map(item)) : h("p.muted", "It cites no evidence."),
    data != null && payload(data),
  ];
}

/** A run's findings for which `wanted(finding, index)` holds, where `index` counts within the finding's survey. */
export async function findingList(source, run, wanted = () => true) {
  const findings = await source.findings(run);
  if (!findings) return absence(source.batch, run, "findings", "leftOut");
  const seen = new Map();
  const indexOf = ({ survey }) => seen.set(survey, (seen.get(survey) ?? -1) + 1).get(survey);
  const draw = (finding) =>
    disclosure(
      [h("span.chip.accent", finding.survey), h("span.grow", finding.summary)],
      () => evidenceList(source.batch, run, finding),
      { classes: ".finding" },
    );
  return findings.filter((finding) => wanted(finding, indexOf(finding))).map(draw);
}
