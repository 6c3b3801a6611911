// A frame's screenshot, with a mark where the driver tapped, swiped or looked.

import { fill, h, later, svg } from "../dom.js";
import { text } from "../format.js";
import { lastSegment, number } from "../model/steps.js";
import { webUrl } from "../url.js";
import { absence } from "./widgets.js";

// A log may name any host, so nothing is fetched from one until the reader allows it.
const allowedHosts = new Set();
const addresses = new WeakMap();
const SWIPES = { UP: [0, -1], DOWN: [0, 1], LEFT: [-1, 0], RIGHT: [1, 0] };
const SHORT_REASONS = { dropped: "Dropped by the store", leftOut: "Left out for size", none: "No screenshot" };

/** Where a screenshot or video is: `{ url }`, `{ hosted }` on a host not yet allowed, or `{ absent }` with the reason. */
export async function locate({ source, run, detail, media }, reference) {
  const entry = Object.hasOwn(media ?? {}, reference) && media[reference];
  if (entry?.url) return { url: entry.url };
  if (entry) {
    if (!addresses.has(entry))
      addresses.set(
        entry,
        source.media(run, entry).then((blob) => blob && { blob, url: URL.createObjectURL(blob) }),
      );
    return (await addresses.get(entry)) ?? { absent: "leftOut" };
  }
  const hosted = webUrl(reference);
  if (hosted) return allowedHosts.has(hosted.host) ? { url: hosted.href } : { hosted };
  return { absent: detail.parts.screenshots === "dropped" ? "dropped" : media ? "none" : "leftOut" };
}

export function sizeOf({ deviceWidth, deviceHeight }) {
  return number(deviceWidth) > 0 && number(deviceHeight) > 0 ? [deviceWidth, deviceHeight] : null;
}

function swipeLine(action, width, height) {
  const ends = [action.startX, action.startY, action.endX, action.endY];
  if (ends.some(Number.isFinite)) return ends.map((value) => number(value) ?? 0);
  const [dx, dy] = Object.hasOwn(SWIPES, text(action.direction)) ? SWIPES[action.direction] : [];
  return dx == null
    ? null
    : [-1, 1].flatMap((end) => [width * (0.5 + end * dx * 0.25), height * (0.5 + end * dy * 0.2)]);
}

function marks({ action }, [width, height]) {
  if (!action) return null;
  const unit = Math.min(width, height) / 18;
  const line = swipeLine(action, width, height);
  if (line) {
    const [x1, y1, x2, y2] = line;
    const wing = (turn) => {
      const angle = Math.atan2(y1 - y2, x1 - x2) + turn;
      return `M${x2} ${y2}l${Math.cos(angle) * unit} ${Math.sin(angle) * unit}`;
    };
    return svg("path.swipe", { d: `M${x1} ${y1}L${x2} ${y2}${wing(0.5)}${wing(-0.5)}` });
  }
  // An assertion that found nothing is logged at the origin, which is no place to mark.
  if (!number(action.x) && !number(action.y)) return null;
  const centre = { cx: number(action.x) ?? 0, cy: number(action.y) ?? 0 };
  const kind = lastSegment(action.class) !== "AssertCondition" ? "tap" : action.succeeded === false ? "unmet" : "met";
  return svg(`g.${kind}`, svg("circle", { ...centre, r: unit }), svg("circle.point", { ...centre, r: unit / 5 }));
}

/** `small` shortens what it says of a missing picture. `overlay` is drawn in device units, picture or not. */
export function screenshot(opened, frame, { small = false, overlay } = {}) {
  const { log } = frame.record;
  const size = sizeOf(log) ?? overlay?.size;
  const drawing =
    size &&
    svg(
      "svg",
      { viewBox: `0 0 ${size[0]} ${size[1]}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      overlay?.content ?? marks(log, size),
    );
  const element = h(size?.[0] > size?.[1] ? "div.shot.wide" : "div.shot", {
    style: size ? { "--shape": size[0] / size[1] } : {},
  });
  function without(...content) {
    element.classList.add(overlay ? "bare" : "missing");
    return overlay ? drawing : content;
  }
  async function content() {
    element.classList.remove("missing", "bare");
    const { url, hosted, absent } = await locate(opened, text(log.screenshotFile));
    if (absent)
      return without(small ? SHORT_REASONS[absent] : absence(opened.source.batch, opened.run, "screenshots", absent));
    if (hosted) {
      element.addEventListener("host-allowed", () => later(element, content()), { once: true });
      return without(
        h("button.wrap", { onclick: (event) => allow(event, hosted.host) }, `Load screenshots from ${hosted.host}`),
      );
    }
    const onerror = () =>
      fill(
        element,
        without(
          small
            ? "Did not load"
            : "This screenshot did not load. Its link may have expired, or its file may have moved.",
        ),
      );
    const onload = ({ target }) =>
      size || element.style.setProperty("--shape", target.naturalWidth / target.naturalHeight);
    return [
      h("img", {
        alt: `Screen at ${frame.row.name}`,
        loading: "lazy",
        referrerpolicy: "no-referrer",
        onerror,
        onload,
        src: url,
      }),
      drawing,
    ];
  }
  return later(element, content());
}

function allow(event, host) {
  event.preventDefault();
  allowedHosts.add(host);
  for (const element of document.querySelectorAll(".shot")) element.dispatchEvent(new Event("host-allowed"));
}

/** Whether the page holds or can fetch any picture of the run. */
export function hasPictures({ frames, media }) {
  const held = (reference) => Object.hasOwn(media ?? {}, text(reference));
  return frames.some(({ record: { log } }) => held(log.screenshotFile) || webUrl(log.screenshotFile));
}
