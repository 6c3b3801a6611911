// A frame's screenshot, with a mark where the driver tapped, swiped or looked.

import { fill, h, later, svg } from "../dom.js";
import { webUrl } from "../url.js";
import { absence } from "./widgets.js";

// A log may name any host, so nothing is fetched from one until the reader allows it.
const allowedHosts = new Set();
const addresses = new WeakMap();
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

function marks({ mark }, [width, height]) {
  if (!mark) return null;
  const [kind, points] = mark;
  const unit = Math.min(width, height) / 18;
  if (kind === "swipe") {
    const [x1, y1, x2, y2] = points;
    const wing = (turn) => {
      const angle = Math.atan2(y1 - y2, x1 - x2) + turn;
      return `M${x2} ${y2}l${Math.cos(angle) * unit} ${Math.sin(angle) * unit}`;
    };
    return svg("path.swipe", { d: `M${x1} ${y1}L${x2} ${y2}${wing(0.5)}${wing(-0.5)}` });
  }
  const centre = { cx: points[0], cy: points[1] };
  return svg(`g.${kind}`, svg("circle", { ...centre, r: unit }), svg("circle.point", { ...centre, r: unit / 5 }));
}

/** `small` shortens what it says of a missing picture. `overlay` is drawn in device units, picture or not. */
export function screenshot(opened, frame, { small = false, overlay } = {}) {
  const { record } = frame;
  const size = record.size ?? overlay?.size;
  const drawing =
    size &&
    svg(
      "svg",
      { viewBox: `0 0 ${size[0]} ${size[1]}`, preserveAspectRatio: "none", "aria-hidden": "true" },
      overlay?.content ?? marks(record, size),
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
    const { url, hosted, absent } = await locate(opened, record.screenshot ?? "");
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
  const held = (reference) => Object.hasOwn(media ?? {}, reference);
  return frames.some(({ record }) => held(record.screenshot) || webUrl(record.screenshot));
}
