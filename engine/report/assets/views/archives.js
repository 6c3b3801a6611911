// The viewer's list of archives: dropped, picked or linked.

import { fill, h } from "../dom.js";
import { plural } from "../format.js";
import { archiveSource, readArchive } from "../sources/archives.js";
import { go, params, refresh, remember, to } from "../url.js";
import { caveats } from "./overview.js";
import { copyButton, disclosure } from "./widgets.js";

const BRIEFLY_MS = 700;

const linked = (url) => ({ url, name: url });

export function archiveList() {
  let [archives, loaded, quickOnes] = [[], null, null];
  // How many drawings of the page are waiting for archives, and so need not be asked for.
  let waiting = 0;
  const progress = h("div.notice.progress", { role: "status", hidden: true });
  const urls = () => archives.map(({ url }) => url).filter(Boolean);

  function keep(next) {
    for (const archive of archives) if (!next.includes(archive)) archive.running?.abort();
    archives = next;
  }

  function open(next) {
    keep(next.map((archive) => Object.assign(archive, { queued: false })));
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

  function showProgress() {
    const lines = archives.filter(({ running }) => running).map(({ status }) => status);
    fill(progress, lines).hidden = !lines.length;
    progress.toggleAttribute("aria-busy", lines.length > 0);
  }

  /** Archives are read side by side, so that a slow one holds up no other. */
  function read(archive) {
    const running = (archive.running = new AbortController());
    const words = h("span.muted", archive.url ? "waiting for its host" : "opening");
    const cancel = h("button", { "aria-label": `Cancel ${archive.name}`, onclick: () => running.abort() }, "Cancel");
    archive.status = h("p", h("span.grow.clip", archive.name), words, cancel);
    archive.reading = readArchive(archive, running.signal, (state) => fill(words, state)).then((found) => {
      Object.assign(archive, { found, running: null });
      if (archives.includes(archive) && !waiting) refresh();
      showProgress();
    });
  }

  /** The source for the archives that have been read. Those that are quick are waited for, to spare a flicker. */
  async function source() {
    const unlisted = [...new Set(params("zip"))].filter((url) => !urls().includes(url));
    keep([...archives.filter(({ url }) => !url || params("zip").includes(url)), ...unlisted.map(linked)]);
    const fresh = archives.filter(({ queued, reading }) => !queued && !reading);
    if (fresh.length) {
      fresh.forEach(read);
      showProgress();
      const briefly = new Promise((resolve) => setTimeout(resolve, BRIEFLY_MS));
      quickOnes = Promise.race([Promise.all(fresh.map(({ reading }) => reading)), briefly]);
    }
    waiting++;
    await quickOnes;
    waiting--;
    const founds = archives.map(({ found }) => found).filter(Boolean);
    if (loaded?.founds.length !== founds.length || founds.some((found, index) => found !== loaded.founds[index])) {
      loaded = { founds, source: archiveSource(founds) };
    }
    return loaded.source;
  }

  function stateOf({ queued, found }) {
    if (!found) return h("span.muted", queued ? "queued" : "being read");
    if (found.error) return h("span.bad", { role: "alert" }, found.error);
    const { sessions, passedOver } = found;
    const names = passedOver.slice(0, 3).map((path) => path.split("/").at(-1));
    if (passedOver.length > names.length) names.push("…");
    const others = `. Passed over, as no part of a Trailblaze session: ${names.join(", ")}`;
    return h("span.muted", plural(sessions.length, "run"), passedOver.length > 0 && others);
  }

  function line(archive) {
    const button = (label, words, next) => h("button", { "aria-label": label, onclick: () => open(next()) }, words);
    const { name, url, file } = archive;
    const anew = () => archives.map((other) => (other === archive ? { name, url, file } : other));
    return h(
      "li",
      h("span.grow", h("span.lead", name), stateOf(archive)),
      archive.found?.error && button(`Try ${name} again`, "Try again", anew),
      button(`Remove ${name}`, "Remove", () => archives.filter((other) => other !== archive)),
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

  /** It stands above every view, a lone run's too, since what is missing may be that run's failure or retry. */
  function panel(batch) {
    const problems = caveats({ problems: loaded?.source.problems });
    if (!batch.runs.length) {
      const explanation = h("p.muted", "They are read in this browser, and nothing is sent anywhere.");
      return [problems, h("section.drop", h("h1", "Drop session zips here"), explanation, controls())];
    }
    const failed = archives.filter(({ found }) => found?.error).length;
    const passedOver = archives.flatMap(({ found }) => found?.passedOver ?? []).length;
    const summary = [
      h("b", plural(archives.length, "archive")),
      failed > 0 && h("span.bad", `${failed} could not be read`),
      passedOver > 0 && h("span.muted", `${plural(passedOver, "file")} passed over`),
      h("span.muted", "Drop more anywhere"),
    ];
    return [disclosure(summary, controls, { classes: ".card.compact.archive-list", open: failed > 0 }), problems];
  }

  return { source, panel, progress };
}
