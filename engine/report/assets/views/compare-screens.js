// The screens of two runs, paired by tool call and compared by their pixels and their text.

import { h, later } from "../dom.js";
import { inline, percent, place } from "../format.js";
import { notCompared } from "./changes.js";
import { hasPictures, locate, screenshot } from "./screenshot.js";
import { absence, empty, facts, paged } from "./widgets.js";

const PIXEL_DISTANCE = 0.1;
const CHANGED_SHARE = 0.02;

async function pixelsOf(opened, frame) {
  const { url } = await locate(opened, frame.record.screenshot);
  if (!url) return null;
  const image = h("img", { referrerpolicy: "no-referrer", src: url });
  await image.decode();
  const context = new OffscreenCanvas(image.naturalWidth, image.naturalHeight).getContext("2d");
  context.drawImage(image, 0, 0);
  return context.getImageData(0, 0, image.naturalWidth, image.naturalHeight);
}

/** The share of pixels that differ, and a picture of where. */
function difference(a, b) {
  const picture = new ImageData(a.width, a.height);
  const limit = (PIXEL_DISTANCE * 255) ** 2;
  let changed = 0;
  for (let at = 0; at < a.data.length; at += 4) {
    let distance = 0;
    for (let channel = at; channel < at + 4; channel++) distance += (a.data[channel] - b.data[channel]) ** 2;
    const differs = distance > limit;
    const pale = 200 + a.data[at + 1] / 5;
    changed += differs;
    picture.data[at] = differs ? 225 : pale;
    picture.data[at + 1] = picture.data[at + 2] = differs ? 45 : pale;
    picture.data[at + 3] = 255;
  }
  const canvas = h("canvas", { width: a.width, height: a.height, role: "img", "aria-label": "Pixels that differ" });
  canvas.getContext("2d").putImageData(picture, 0, 0);
  return { share: changed / (a.width * a.height), canvas };
}

async function judge(sides, frames) {
  const unknown = (why) => h("p.muted", h("span.chip", "Not compared"), ` ${why}`);
  if (!frames.every(Boolean)) return unknown(`Only the ${frames[0] ? "baseline" : "current run"} has this screen.`);
  let a, b;
  try {
    [a, b] = await Promise.all(sides.map((opened, side) => pixelsOf(opened, frames[side])));
  } catch {
    return unknown("The browser does not let this page read linked or hosted pictures, or one did not load.");
  }
  if (!a || !b) return unknown("A screenshot is not in this page.");
  if (a.width !== b.width || a.height !== b.height)
    return h("p", h("span.chip.healed", "Sizes differ"), ` ${a.width} × ${a.height} and ${b.width} × ${b.height}`);
  const { share, canvas } = difference(a, b);
  if (!share) return h("p", h("span.chip.passed", "Same"));
  // One changed word can be all that tells a receipt from an error, so no share is small enough to be "Same".
  const chip = share > CHANGED_SHARE ? h("span.chip.failed", "Differs") : h("span.chip.healed", "Differs slightly");
  return [
    h("div.shot", { style: { "--shape": a.width / a.height } }, canvas),
    h("p", chip, ` ${share < 0.001 ? "under 0.1%" : percent(share)} of pixels`),
  ];
}

/** The strings that only one of two screens has. `texts` is each side's, or undefined where none were read. */
function textChanges(texts) {
  if (!texts.every(Boolean)) return null;
  const own = texts.map((strings, side) => [...new Set(strings).difference(new Set(texts[1 - side]))]);
  if (!own.flat().length) return h("p.muted.text-changes", "The text is the same.");
  const list = (strings) => strings.length > 0 && h("span.chips", strings.map((words) => h("mark", words)));
  const names = ["Text only in the baseline", "Text only in the current run"];
  return h("div.text-changes", facts(own.map((strings, side) => [names[side], list(strings)])));
}

/** Why the page has none of a run's pictures, if it took some. */
async function whyNoPictures(opened) {
  if (!opened.frames.length || hasPictures(opened)) return null;
  const { absent } = await locate(opened, opened.frames[0].record.screenshot);
  return absence(opened.source.batch, opened.run, "screenshots", absent);
}

export async function compareScreens(sides, pairs) {
  const noPictures = notCompared("Pictures are not compared", await Promise.all(sides.map(whyNoPictures)));
  const read = await Promise.all(sides.map(async (opened) => (await opened.part("screenText")).data ?? []));
  const textAt = read.map((screens) => new Map(screens.map((screen) => [place(screen), screen.texts])));
  const textsOf = (frames) => frames.map((frame, side) => frame && textAt[side].get(place(frame.record)));
  const pictured = (row) => (row?.frame?.record.screenshot ? row.frame : null);
  const endings = sides.map(({ rows }) => rows.findLast(({ kind }) => kind === "snapshot"));
  const screens = [...pairs.map(({ base, current }) => [base, current]), endings]
    .map((rows) => rows.map(pictured))
    .filter((frames) => (noPictures ? textsOf(frames).every(Boolean) : frames.some(Boolean)));
  function draw(frames) {
    const side = (frame, index) =>
      h(
        "div",
        frame && screenshot(sides[index], frame, { small: true }),
        h("p.muted", frame && ["Baseline", "Current"][index]),
      );
    const { name, args } = frames.findLast(Boolean).row;
    return h(
      "section.card.screen-pair",
      h("h2.clip", name, " ", h("span.muted", inline(args))),
      !noPictures && [frames.map(side), later(h("div"), judge(sides, frames))],
      textChanges(textsOf(frames)),
    );
  }
  if (!screens.length) return noPictures ?? empty("Neither run has a screenshot.");
  return [noPictures, paged(h("div.screen-pairs"), screens, draw, noPictures ? 100 : 12)];
}
