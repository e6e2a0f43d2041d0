// Measures text before it is on the page, since the layout needs the size of every box first.

const ruler = document.createElement("canvas").getContext("2d");
const family = getComputedStyle(document.body).fontFamily;

/** The pieces between which text may be broken: it breaks after a space, a separator or a Chinese character. */
export const splitAtBreaks = (text) => text.split(/(?<=[ _.\-\p{Script=Han}])/u);

export function textWidth(text, size, weight = 400) {
  ruler.font = `${weight} ${size}px ${family}`;
  return Math.ceil(ruler.measureText(text).width);
}

/** Breaks text into lines of about the same length and at most `maxWidth`, unless one word is a little longer. Returns the lines and their width. */
export function wrapText(text, maxWidth, size, weight) {
  const widthOf = (part) => textWidth(part, size, weight);
  const pieces = splitAtBreaks(text).flatMap((piece) => (widthOf(piece) > 2 * maxWidth ? [...piece] : piece));
  const lineWidth = widthOf(text) / Math.ceil(widthOf(text) / maxWidth);
  const lines = [""];
  for (const piece of pieces) {
    const line = lines.at(-1);
    if (line && (widthOf(line) + widthOf(piece) / 2 > lineWidth + 8 || widthOf((line + piece).trimEnd()) > maxWidth)) lines.push(piece);
    else lines[lines.length - 1] += piece;
  }
  return { lines, width: Math.max(...lines.map((line) => widthOf(line.trimEnd()))) };
}
