// A run as pictures: the last frame of each step, or every frame.

import { download, h, later } from "../dom.js";
import { offset, place } from "../format.js";
import { lastFrame } from "../model/run.js";
import { imageName } from "../sources/media.js";
import { writeZip } from "../sources/zip.js";
import { here, param, to } from "../url.js";
import { stepMark, stepTitle } from "./entries.js";
import { hasPictures, locate, screenshot } from "./screenshot.js";
import { absence, card, mark, tabs } from "./widgets.js";

async function saveScreenshots(opened) {
  const files = [];
  for (const reference of new Set(opened.frames.map(({ record }) => record.screenshot))) {
    const { blob } = await locate(opened, reference);
    if (blob)
      files.push([
        `${String(files.length + 1).padStart(3, "0")}_${imageName(reference).replace(/[^\w.-]/g, "_")}`,
        blob,
      ]);
  }
  download(`${opened.run.id}-screenshots.zip`, await writeZip(files));
}

export async function lightbox(opened) {
  const { source, run, media } = opened;
  if (!hasPictures(opened)) {
    const { absent } = await locate(opened, opened.frames[0].record.screenshot);
    return absence(source.batch, run, "screenshots", absent);
  }
  const all = param("frames") === "all";
  const frames = all ? opened.frames : opened.steps.map((step) => lastFrame(step.rows)).filter(Boolean);
  function figure(frame) {
    const { row, record } = frame;
    const caption = all
      ? [row.failed && mark("failed"), h("span", row.name)]
      : [stepMark(row.step), h("span", stepTitle(row.step))];
    const href = to({ run: run.ref, at: place(record) });
    return h(
      "a.tile",
      { href },
      screenshot(opened, frame, { small: true }),
      h("span.caption", caption),
      h("span.muted", offset(record.timeMs - opened.startMs)),
    );
  }
  const modes = [
    ["steps", "One a step", here({ frames: null })],
    ["all", "Every frame", here({ frames: "all" })],
  ];
  const held = Object.values(media ?? {}).some((entry) => !entry.url);
  return [
    h(
      "div.toolbar",
      tabs("Frames", modes, all ? "all" : "steps", "switch"),
      held && h("button", { onclick: () => saveScreenshots(opened) }, "Save screenshots"),
    ),
    h("div.tiles", frames.map(figure)),
  ];
}

export function videos(opened) {
  async function player(name) {
    const { url } = await locate(opened, name);
    return url
      ? h("video", { controls: true, src: url, "aria-label": name })
      : absence(opened.source.batch, opened.run, "video", "leftOut");
  }
  return opened.detail.videos.map((name) => card(name, null, later(h("div"), player(name))));
}
