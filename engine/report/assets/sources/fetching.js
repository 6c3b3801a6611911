// Fetching a linked zip for the viewer.

import { webUrl } from "../url.js";

const PATIENCE_S = 60;

/** `onBytes` is told how many have come, and of how many if the host says. */
export async function fetchArchive(address, signal, onBytes) {
  const url = webUrl(address, location.href);
  if (!url) throw new Error("Only http and https links can be fetched. Drop the file on this page instead.");
  const silence = new AbortController();
  let timer;
  function heard() {
    clearTimeout(timer);
    timer = setTimeout(() => silence.abort(), PATIENCE_S * 1000);
  }
  const failing = (words) => () => {
    const cause = silence.signal.aborted ? `sent nothing for ${PATIENCE_S} s.` : words;
    throw new Error(`${url.host} ${cause} Download the zip and drop it on this page instead.`);
  };
  try {
    heard();
    const options = { referrerPolicy: "no-referrer", signal: AbortSignal.any([signal, silence.signal]) };
    const response = await fetch(url, options).catch(
      failing(
        "could not be reached, or it does not let this page read it: another origin has to send " +
          "Access-Control-Allow-Origin.",
      ),
    );
    if (!response.ok) throw new Error(`${url.host} answered ${response.status}. The link may have expired.`);
    const total = Number(response.headers.get("Content-Length"));
    let received = 0;
    function transform(chunk, controller) {
      heard();
      received += chunk.length;
      onBytes(received, total >= received ? total : null);
      controller.enqueue(chunk);
    }
    const counted = response.body?.pipeThrough(new TransformStream({ transform }));
    return await new Response(counted).blob().catch(failing("broke off before the end."));
  } finally {
    clearTimeout(timer);
  }
}
