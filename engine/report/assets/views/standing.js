// The notice that a served page no longer shows the store as it is. A page never changes under its reader.

import { fill, h } from "../dom.js";
import { watchStanding } from "../sources/server.js";

function wording({ gone, error, replaced, behind }) {
  if (gone) return gone;
  if (error) return `This page shows the store as it was, since it cannot be read as it is now. ${error}`;
  if (replaced) return "The store has changed since this page was loaded.";
  return behind ? "The store has changed, and is being read again. This page shows it as it was." : "";
}

export function standingNotice() {
  const element = h("p.notice.standing.unfinished", { role: "status", hidden: true });
  const reload = h("button.primary", { onclick: () => location.reload() }, "Show it as it is now");
  let said = "";
  watchStanding((standing) => {
    const words = wording(standing);
    if (words === said) return;
    said = words;
    fill(element, h("span", words), standing.replaced && !standing.error && reload).hidden = !words;
  });
  return element;
}
