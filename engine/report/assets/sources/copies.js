// Which copy of a session counts when the viewer is given several, as `packing/ledger.py` decides it.

const ADDED_LATER = /^(surveys\.json.*|events\/derived\.json.*|report-events-.*|trace\.json\.raw|\.trailsift.*)$/;
const LINES = /\.(ndjson|log|txt)$/i;

const captured = ({ files }) => [...files].filter(([name]) => !ADDED_LATER.test(name));

/** Whether a copy holds nothing that the other lacks: each of its files is the other's, or that one cut short. */
function isPartOf(copy, other) {
  return captured(copy).every(([name, { size, crc }]) => {
    const whole = other.files.get(name);
    if (whole?.size === size) return whole.crc === crc;
    return whole?.size > size && (LINES.test(name) || copy.unread.has(name));
  });
}

/** One copy of each session and skip, and a problem for each that is at odds with the one that counts. */
export function settleCopies(copies) {
  const [kept, problems] = [new Map(), []];
  for (const copy of copies) {
    const key = JSON.stringify([copy.row.id, copy.row.isSkip && copy.row.startedAtMs]);
    const first = kept.get(key);
    if (!first || copy.row.isSkip) kept.set(key, first ?? copy);
    else if (isPartOf(first, copy)) {
      if (!isPartOf(copy, first) || copy.unread.size < first.unread.size) kept.set(key, copy);
    } else if (!isPartOf(copy, first)) {
      problems.push({ path: copy.path, message: `Session ${copy.row.id} is also at ${first.path}, with other content.` });
    }
  }
  return { sessions: [...kept.values()], problems };
}
