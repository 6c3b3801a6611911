// Names and types of a session's screenshots and videos.

const IMAGE = /\.(png|webp|jpe?g|gif)$/i;
export const VIDEO = /\.(webm|mp4)$/i;

/** Always an image or a video, so that a file can never be opened as a page. */
export function mediaType(name) {
  const extension = name.split(".").at(-1).toLowerCase().replace("jpg", "jpeg");
  if (VIDEO.test(name)) return `video/${extension}`;
  return IMAGE.test(name) ? `image/${extension}` : "image/png";
}

function decoded(value) {
  try {
    return decodeURIComponent(value.replaceAll("+", " "));
  } catch {
    return value;
  }
}

/** The file that a `screenshotFile` names; a device farm writes a signed URL there. */
export function imageName(reference) {
  const [path, query = ""] = reference.split("#")[0].split(/\?(.*)/s);
  const values = query.split("&").map((pair) => pair.slice(pair.indexOf("=") + 1));
  const names = [path, ...values.reverse()].map((value) => decoded(value).split("/").at(-1));
  return names.find((name) => IMAGE.test(name)) ?? reference;
}
