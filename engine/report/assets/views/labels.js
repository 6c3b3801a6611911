// Labels and surveys, each opening to its runs and their findings.

import { fill, h, later } from "../dom.js";
import { count, plural } from "../format.js";
import { groupBy } from "../model/batch.js";
import { param, remember } from "../url.js";
import { findingList } from "./findings.js";
import { addressed, card, empty, matcher, paged, payload, runLine, searchBox } from "./widgets.js";

export const labelName = ({ type, name }) => (type ? `${type}: ${name}` : name);
export const labelKey = (label) => `${label.survey}/${labelName(label)}`;

function runsWithFindings(source, runs, wantedIn) {
  const draw = (run) =>
    h("div", runLine(source.batch, run), later(h("div.under"), findingList(source, run, wantedIn(run))));
  return paged(h("div.lines"), runs.toReversed(), draw, 10);
}

function failedShare(runs) {
  const failed = runs.filter((run) => run.status === "failed").length;
  return failed > 0 && h("span.chip.failed", `${count(failed)} failed`);
}

function labelEntry(source, label) {
  const runs = label.runs.map((position) => source.batch.runs[position]);
  const about = [`from ${label.survey}`, label.reasoning].filter(Boolean).join(" · ");
  const summary = [
    h("span.amount", count(runs.length)),
    h("span.grow", h("span.lead", labelName(label)), h("span.muted", about)),
    failedShare(runs),
  ];
  return addressed("label", labelKey(label), summary, () => {
    const cited = groupBy(label.findings, ([position]) => position);
    const wantedIn = (run) => (finding, at) =>
      cited.get(run.position)?.some(([, survey, index]) => survey === finding.survey && index === at);
    return [label.data != null && payload(label.data), runsWithFindings(source, runs, wantedIn)];
  });
}

function surveyEntry(source, survey) {
  const runs = survey.runs.map((position) => source.batch.runs[position]);
  const about = [plural(survey.findings, "finding"), survey.description].filter(Boolean).join(" · ");
  const doubts = [
    ["failed", "raised", survey.errors],
    ["healed", "inconclusive", survey.inconclusive],
  ].filter(([, , items]) => items.length);
  const summary = [
    h("span.amount", count(runs.length)),
    h("span.grow", h("span.lead", survey.id), h("span.muted", about)),
    doubts.map(([tone, word, items]) => h(`span.chip.${tone}`, `${count(items.length)} ${word}`)),
  ];
  const doubt = ([position, message]) =>
    h("div", runLine(source.batch, source.batch.runs[position]), h("p.under", message));
  return addressed("survey", survey.id, summary, () => [
    runs.length
      ? runsWithFindings(source, runs, () => (finding) => finding.survey === survey.id)
      : h("p.muted", "It found nothing."),
    doubts.map(([, word, items]) => [
      h("h3", word === "raised" ? "Runs where it raised" : "Runs where it could not tell"),
      paged(h("div.lines"), items, doubt, 10),
    ]),
  ]);
}

/** The name of this view, or nothing if all it would say is that the warning surveys were silent. */
export function labelsTitle({ labels = [], surveys = [] }) {
  const tells = ({ warning, findings, errors, inconclusive }) =>
    !warning || findings || errors.length || inconclusive.length;
  return labels.length ? "Labels" : surveys.some(tells) && "Surveys";
}

export function labelsView(source) {
  const { labels, surveys } = source.batch;
  const results = h("div.stack");
  function draw() {
    const matches = matcher(param("search"));
    const shownLabels = labels.filter((label) => matches(labelName(label), label.survey, label.reasoning));
    const shownSurveys = surveys.filter(({ id, description }) => matches(id, description));
    const through = shownLabels.findIndex((label) => labelKey(label) === param("label")) + 1;
    const labelList = paged(
      h("div.rows"),
      shownLabels,
      (label) => labelEntry(source, label),
      30,
      Math.max(30, through),
    );
    const surveyList = h(
      "div.rows",
      shownSurveys.map((survey) => surveyEntry(source, survey)),
    );
    return fill(
      results,
      labels.length > 0 &&
        card("Labels", "runs with each", shownLabels.length ? labelList : empty("No label matches.")),
      card("Surveys", "runs with a finding", shownSurveys.length ? surveyList : empty("No survey matches.")),
    );
  }
  const search = (words) => (remember({ search: words }), draw());
  return [
    h("h1.unseen", "Labels and surveys"),
    h("div.toolbar", searchBox("Search labels and surveys", param("search"), search)),
    draw(),
  ];
}
