// The runs that an exported page carries, each part in a block of its own that is unpacked only when opened.

import { parseJson } from "../json.js";
import { mediaType } from "./media.js";

function block(key) {
  const encoded = document.getElementById(`data-${key}`)?.textContent;
  if (encoded == null) return null;
  const binary = atob(encoded);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < binary.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

export async function embeddedJson(key) {
  const bytes = block(key);
  const unpacked = bytes && new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return unpacked && parseJson(await new Response(unpacked).text());
}

export function embeddedSource(batch) {
  const [chunks, answers] = [new Map(), new Map()];
  return {
    batch,
    part: (run, name) => embeddedJson(`${run.position}-${name}`),
    async media(run, { key, name }) {
      const bytes = block(key);
      return bytes && new Blob([bytes], { type: mediaType(name) });
    },
    /** Null if the report does not have it. */
    async answer(question, about) {
      if (!answers.has(question)) answers.set(question, embeddedJson(`answers-${question}`));
      return (await answers.get(question))?.find(([subject]) => subject === about)?.[1] ?? null;
    },
    async findings(run) {
      if (!run.findings) return [];
      const chunk = Math.floor(run.position / batch.findingsChunk);
      if (!chunks.has(chunk)) chunks.set(chunk, embeddedJson(`findings-${chunk}`));
      return (await chunks.get(chunk))?.[run.position] ?? null;
    },
  };
}

/** This page as a file, without what has been drawn into it. */
export function copyOfPage() {
  const page = document.documentElement.cloneNode(true);
  page.querySelector("#app").replaceChildren();
  return new Blob(["<!doctype html>\n", page.outerHTML], { type: "text/html" });
}
