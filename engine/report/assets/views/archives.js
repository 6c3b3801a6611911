// The viewer's list of archives: dropped, picked or linked.

import { h } from "../dom.js";
import { plural } from "../format.js";
import { archiveSource } from "../sources/archives.js";
import { go, params, remember, to } from "../url.js";
import { copyButton, disclosure } from "./widgets.js";

const linked = (url) => ({ url, name: url });

export function archiveList() {
  let archives = params("zip").map(linked);
  let loaded = { archives: null };
  const progress = h("p.notice.progress", { role: "status", hidden: true });
  const urls = () => archives.map(({ url }) => url).filter(Boolean);

  function open(next) {
    archives = next.map((archive) => Object.assign(archive, { queued: false }));
    go(to({ zip: urls() }));
  }
  const addFiles = (files) =>
    files.length && open([...archives, ...[...files].map((file) => ({ file, name: file.name }))]);

  addEventListener("dragover", (event) => {
    event.preventDefault();
    document.body.classList.add("dropping");
  });
  addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  addEventListener("drop", (event) => {
    event.preventDefault();
    document.body.classList.remove("dropping");
    addFiles(event.dataTransfer.files);
  });

  /** The source for the archives that are not merely queued. It is read again only when they change. */
  function source() {
    const unlisted = params("zip").filter((url) => !urls().includes(url));
    archives = [...archives.filter(({ url }) => !url || params("zip").includes(url)), ...unlisted.map(linked)];
    const wanted = archives.filter(({ queued }) => !queued);
    if (
      loaded.archives?.length !== wanted.length ||
      wanted.some((archive, index) => archive !== loaded.archives[index])
    ) {
      const report = (words) => Object.assign(progress, { hidden: !words, textContent: words });
      report(wanted.length ? "Reading…" : "");
      const reading = archiveSource(wanted, ({ name }, sessions) =>
        report(`Reading ${name}: ${plural(sessions, "session")} so far…`),
      );
      loaded = { archives: wanted, source: reading.finally(() => report("")) };
    }
    return loaded.source;
  }

  function line(archive) {
    const state = archive.queued ? "queued" : plural(archive.sessions?.length ?? 0, "run");
    return h(
      "li",
      h(
        "span.grow",
        h("span.lead", archive.name),
        archive.error ? h("span.bad", { role: "alert" }, archive.error) : h("span.muted", state),
      ),
      h(
        "button",
        { "aria-label": `Remove ${archive.name}`, onclick: () => open(archives.filter((other) => other !== archive)) },
        "Remove",
      ),
    );
  }

  function controls() {
    const list = h("ul.archives", archives.map(line));
    const address = h("input.search", {
      type: "text",
      inputmode: "url",
      placeholder: "or paste a link to a zip",
      "aria-label": "Link to a zip",
    });
    const picker = h("input", {
      type: "file",
      accept: ".zip",
      multiple: true,
      hidden: true,
      onchange: () => addFiles(picker.files),
    });
    function queue() {
      if (!address.value.trim()) return;
      archives.push({ ...linked(address.value.trim()), queued: true });
      remember({ zip: urls() });
      list.append(line(archives.at(-1)));
      address.value = "";
    }
    const onsubmit = (event) => (event.preventDefault(), queue(), open(archives));
    const local = archives.some(({ file }) => file);
    const share = copyButton("Share", () => location.href, {
      type: "button",
      disabled: local,
      title: local ? "A link cannot carry a local file" : "Copy a link to this view",
    });
    const buttons = [
      h("button", { type: "button", onclick: queue }, "Add"),
      h("button", "Open"),
      archives.length > 0 && share,
    ];
    return [
      h(
        "form.toolbar",
        { onsubmit },
        h("button.primary", { type: "button", onclick: () => picker.click() }, "Choose zips"),
        picker,
        address,
        buttons,
      ),
      list,
    ];
  }

  function panel(batch) {
    if (batch.runs.length) {
      const failed = archives.filter(({ error }) => error).length;
      const summary = [
        h("b", plural(archives.length, "archive")),
        failed > 0 && h("span.bad", `${failed} could not be read`),
        h("span.muted", "Drop more anywhere"),
      ];
      return disclosure(summary, controls, { classes: ".card.compact", open: failed > 0 });
    }
    const explanation =
      "They are read in this browser, and nothing is sent anywhere.";
    return h("section.drop", h("h1", "Drop session zips here"), h("p.muted", explanation), controls());
  }

  return { source, panel, progress };
}
