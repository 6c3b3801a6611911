// All lanes played on one uncompressed clock, each from its own start.

import { fill, h } from "../dom.js";
import { offset } from "../format.js";
import { param, remember } from "../url.js";
import { stepTitle } from "./entries.js";
import { screenshot } from "./screenshot.js";
import { badge } from "./widgets.js";

const SPEEDS = [1, 2, 4, 8];

function player(lane) {
  const { opened } = lane;
  const rows = lane.steps.flatMap(lane.rowsOf);
  const frames = opened.frames.filter(({ row }) => rows.includes(row));
  const [screen, caption] = [h("div.stage"), h("div.stack.tight")];
  let shown = null;
  function seek(elapsed) {
    const now = opened.startMs + elapsed;
    const frame = frames.findLast(({ record }) => record.timeMs <= now);
    if (frame !== shown)
      fill(screen, frame ? screenshot(opened, frame, { small: true }) : h("div.shot.missing", "No frame yet"));
    shown = frame;
    const [step, row] = [lane.steps, rows].map((entries) => entries.findLast(({ timeMs }) => timeMs <= now));
    fill(
      caption,
      now >= opened.endMs && h("p", badge(opened.run)),
      step && h("b", stepTitle(step)),
      row && h(row.failed ? "span.bad" : "span.muted", row.name),
    );
  }
  return { seek, element: h("div.card.player", lane.head(), lane.pictured && screen, caption) };
}

export function replay(lanes) {
  const players = lanes.map(player);
  const length = Math.max(...lanes.map(({ opened }) => opened.endMs - opened.startMs));
  let [elapsed, playing] = [0, null];
  const clock = h("span.time");
  const slider = h("input.grow", {
    type: "range",
    min: 0,
    max: length,
    step: "any",
    "aria-label": "Time",
    oninput: () => seek(Number(slider.value)),
    onchange: () => note(),
  });
  const speed = h(
    "select",
    { "aria-label": "Speed" },
    SPEEDS.map((value) => h("option", { value }, `${value}×`)),
  );
  const button = h("button.primary", { onclick: () => (playing ? pause() : play()) }, "▶ Play");
  const note = () => remember({ t: Math.round(elapsed) });

  function seek(ms) {
    slider.value = elapsed = Math.max(0, Math.min(length, ms));
    clock.textContent = `${offset(elapsed)} / ${offset(length)}`;
    for (const item of players) item.seek(elapsed);
  }
  function pause() {
    playing = clearInterval(playing);
    button.textContent = "▶ Play";
    if (button.isConnected) note();
  }
  function play() {
    if (elapsed >= length) seek(0);
    let before = performance.now();
    button.textContent = "❚❚ Pause";
    playing = setInterval(() => {
      const now = performance.now();
      seek(elapsed + (now - before) * Number(speed.value));
      before = now;
      if (elapsed >= length || !button.isConnected) pause();
    }, 50);
  }
  seek(Number(param("t")) || 0);
  return [
    h("div.toolbar", button, speed, slider, clock),
    h(
      "div.players",
      players.map(({ element }) => element),
    ),
  ];
}
