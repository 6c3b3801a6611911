// The arrow keys move through a view's list wherever the focus is, unless it is in something that uses them itself.

const USES_KEYS = "input:not([type=checkbox]), select, textarea, pre, video";
let listening = null;

document.addEventListener("keydown", (event) => {
  if (!listening?.list.isConnected || event.target.closest?.(USES_KEYS)) return;
  if (event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (listening.move(event.key, listening.list.contains(event.target))) event.preventDefault();
});

/** `move(key, hasFocus)` says whether it took the key. */
export function steerByKeys(list, move) {
  listening = { list, move };
  return list;
}
