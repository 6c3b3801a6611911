// Reading a zip in place, entry by entry, and writing a plain one.

import { bytes as size } from "../format.js";

const LARGEST_ENTRY = 500e6;
const [LOCAL, CENTRAL, END, ZIP64_LOCATOR] = [0x04034b50, 0x02014b50, 0x06054b50, 0x07064b50];
const [STORED, DEFLATED] = [0, 8];
const [ZIP64_EXTRA, TOO_LARGE] = [1, 0xffffffff];
const CUT_OFF = "It is not a zip, or it is cut off.";
const DAMAGED_LIST = "Its list of files is damaged.";

const CRC_TABLE = Uint32Array.from({ length: 256 }, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

function crc32(bytes, previous = 0) {
  let crc = ~previous;
  for (let index = 0; index < bytes.length; index++) crc = CRC_TABLE[(crc ^ bytes[index]) & 255] ^ (crc >>> 8);
  return ~crc >>> 0;
}

async function fields(blob, start, end) {
  const view = new DataView(await blob.slice(start, end).arrayBuffer());
  return {
    view,
    u16: (at) => view.getUint16(at, true),
    u32: (at) => view.getUint32(at, true),
    u64: (at) => Number(view.getBigUint64(at, true)),
  };
}

async function readEntry(blob, { method, crc, packedSize, unpackedSize, offset }, signal) {
  signal.throwIfAborted();
  if (unpackedSize > LARGEST_ENTRY) throw new Error(`It is over ${size(LARGEST_ENTRY)}, the most the viewer unpacks.`);
  if (method !== STORED && method !== DEFLATED) throw new Error(`It uses compression method ${method}, not deflate.`);
  const chunks = [];
  let [length, checksum] = [0, 0];
  try {
    const header = await fields(blob, offset, offset + 30);
    const start = offset + 30 + header.u16(26) + header.u16(28);
    const packed = blob.slice(start, start + packedSize).stream();
    const reader = (
      method === STORED ? packed : packed.pipeThrough(new DecompressionStream("deflate-raw"))
    ).getReader();
    // Stops past the declared size, so that an entry which lies about it cannot fill the memory.
    for (let next; length <= unpackedSize && !(next = await reader.read()).done; length += next.value.length) {
      signal.throwIfAborted();
      checksum = crc32(next.value, checksum);
      chunks.push(next.value);
    }
  } catch {
    length = -1;
  }
  if (length !== unpackedSize || checksum !== crc) throw new Error("It is damaged in the archive.");
  return new Blob(chunks);
}

/** Where the list of files is, and how many bytes precede the zip itself, as in one that unpacks itself. */
async function findDirectory(blob) {
  const tailStart = Math.max(0, blob.size - 65_633);
  const tail = await fields(blob, tailStart);
  let end = tail.view.byteLength - 22;
  while (end >= 0 && tail.u32(end) !== END) end--;
  if (end < 0) throw new Error(CUT_OFF);
  const isZip64 = end >= 76 && tail.u32(end - 20) === ZIP64_LOCATOR;
  if (isZip64) end -= 76;
  const [length, stated] = isZip64 ? [40, 48].map((at) => tail.u64(end + at)) : [12, 16].map((at) => tail.u32(end + at));
  const start = tailStart + end - length;
  if (start < stated) throw new Error(DAMAGED_LIST);
  // Near the end of a cut zip may be the end of a zip inside it.
  if (start > stated && (await fields(blob, 0, 4)).u32(0) === LOCAL) throw new Error(CUT_OFF);
  return { start, length, preamble: start - stated };
}

/** An entry's unpacked size, packed size and offset. One that is too large for its field is among the extra ones. */
function sizesOf({ u16, u32, u64 }, at) {
  const stated = [24, 20, 42].map((field) => u32(at + field));
  if (!stated.includes(TOO_LARGE)) return stated;
  let extra = at + 46 + u16(at + 28);
  const end = extra + u16(at + 30);
  while (extra + 4 <= end && u16(extra) !== ZIP64_EXTRA) extra += 4 + u16(extra + 2);
  let next = extra + 4;
  if (next + 8 * stated.filter((value) => value === TOO_LARGE).length > end) throw new Error(DAMAGED_LIST);
  return stated.map((value) => (value === TOO_LARGE ? u64((next += 8) - 8) : value));
}

/** `files` has each one's `size`, `crc` and `read` by its path. The paths in `escaping` lead out, and are left out. */
export async function readZip(blob, signal) {
  const { start, length, preamble } = await findDirectory(blob);
  const directory = await fields(blob, start, start + length);
  const { view, u16, u32 } = directory;
  const [files, escaping] = [new Map(), []];
  for (let at = 0, next; at < length; at = next) {
    next = at + 46 <= length && u32(at) === CENTRAL ? at + 46 + u16(at + 28) + u16(at + 30) + u16(at + 32) : Infinity;
    if (next > length) throw new Error(DAMAGED_LIST);
    if (u16(at + 8) & 1) throw new Error("It is encrypted, which the viewer cannot read.");
    const [unpackedSize, packedSize, offset] = sizesOf(directory, at);
    const entry = { method: u16(at + 10), crc: u32(at + 16), packedSize, unpackedSize, offset: offset + preamble };
    const name = new TextDecoder().decode(new Uint8Array(view.buffer, at + 46, u16(at + 28))).replaceAll("\\", "/");
    if (!name || name.endsWith("/")) continue;
    const path = name.replace(/(?<=^|\/)(\.\/)+/g, "");
    const read = () => readEntry(blob, entry, signal);
    if (/^\/|^.:\/|(^|\/)\.\.\//.test(path)) escaping.push(name);
    else files.set(path.replace(/\/+/g, "/"), { size: unpackedSize, crc: entry.crc, read });
  }
  return { files, escaping };
}

const u16 = (value) => [value & 255, (value >>> 8) & 255];
const u32 = (value) => [...u16(value), ...u16(value >>> 16)];

/** An uncompressed zip of `[name, blob]` pairs. */
export async function writeZip(files) {
  const [body, directory] = [[], []];
  const [UTF8_NAMES, FIRST_DAY] = [0x800, 33];
  let offset = 0;
  for (const [path, blob] of files) {
    const name = new TextEncoder().encode(path);
    const crc = crc32(new Uint8Array(await blob.arrayBuffer()));
    const shared = [
      [20, UTF8_NAMES, STORED, 0, FIRST_DAY].map(u16),
      [crc, blob.size, blob.size].map(u32),
      u16(name.length),
      u16(0),
    ];
    body.push(Uint8Array.from([u32(LOCAL), shared].flat(3)), name, blob);
    directory.push(Uint8Array.from([u32(CENTRAL), u16(20), shared, Array(10).fill(0), u32(offset)].flat(3)), name);
    offset += 30 + name.length + blob.size;
  }
  const end = [
    u32(END),
    u32(0),
    u16(files.length),
    u16(files.length),
    u32(new Blob(directory).size),
    u32(offset),
    u16(0),
  ];
  return new Blob([...body, ...directory, Uint8Array.from(end.flat())], { type: "application/zip" });
}
