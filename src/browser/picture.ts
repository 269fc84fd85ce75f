import pixelmatch from "pixelmatch";
import { PNG } from "pngjs";

type Colour = readonly [red: number, green: number, blue: number];

const FRAME: Colour = [40, 40, 48];
const WHITE: Colour = [255, 255, 255];
/** Fills the part that only the larger image has. No page is this colour, so that part counts as changed. */
const ABSENT: Colour = [255, 0, 254];
const GUTTER = 16;
const HEADER = 44;
const DOT = 4;

/** A bitmap font, five dots wide and seven high, with one number for each row. A system font would vary by machine. */
const LETTERS: Record<string, readonly number[]> = {
  A: [14, 17, 17, 31, 17, 17, 17],
  B: [30, 17, 17, 30, 17, 17, 30],
  E: [31, 16, 16, 30, 16, 16, 31],
  F: [31, 16, 16, 30, 16, 16, 16],
  O: [14, 17, 17, 17, 17, 17, 14],
  R: [30, 17, 17, 30, 20, 18, 17],
  T: [31, 4, 4, 4, 4, 4, 4],
};

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export interface Comparison {
  sideBySide: Buffer;
  overlay: Buffer;
  changedPixels: number;
  /** The smallest box around every changed pixel. */
  changedBox: Box | null;
}

/** Compares two PNG files of any sizes. The same bytes in give the same bytes out. */
export function compare(beforeFile: Buffer, afterFile: Buffer): Comparison {
  const [before, after] = [PNG.sync.read(beforeFile), PNG.sync.read(afterFile)];
  const width = Math.max(before.width, after.width);
  const height = Math.max(before.height, after.height);

  const pair = canvas(before.width + GUTTER + after.width, HEADER + height, FRAME);
  paste(before, pair, 0, HEADER);
  paste(after, pair, before.width + GUTTER, HEADER);
  write(pair, "BEFORE", 0);
  write(pair, "AFTER", before.width + GUTTER);

  // Any difference, however faint, is amplified to full red, over a faded grey copy that shows where it is.
  const padded = (image: PNG) => paste(image, canvas(width, height, ABSENT), 0, 0).data;
  const overlay = new PNG({ width, height });
  const options = { threshold: 0, includeAA: true, alpha: 0.25 };
  const changedPixels = pixelmatch(padded(after), padded(before), overlay.data, width, height, options);
  return { sideBySide: encode(pair), overlay: encode(overlay), changedPixels, changedBox: boxOfRed(overlay) };
}

function canvas(width: number, height: number, colour: Colour): PNG {
  const image = new PNG({ width, height });
  image.data.fill(Buffer.from([...colour, 255]));
  return image;
}

function paste(image: PNG, onto: PNG, x: number, y: number): PNG {
  PNG.bitblt(image, onto, 0, 0, image.width, image.height, x, y);
  return onto;
}

function write(onto: PNG, word: string, left: number): void {
  const dot = canvas(DOT, DOT, WHITE);
  for (const [index, letter] of [...word].entries()) {
    for (const [row, dots] of (LETTERS[letter] ?? []).entries()) {
      for (let column = 0; column < 5; column++) {
        const x = left + (3 + index * 6 + column) * DOT;
        if (dots & (16 >> column) && x + DOT <= onto.width) paste(dot, onto, x, (2 + row) * DOT);
      }
    }
  }
}

function boxOfRed({ data, width, height }: PNG): Box | null {
  let [left, top, right, bottom] = [width, height, -1, -1];
  for (let pixel = 0; pixel < width * height; pixel++) {
    if (data[pixel * 4] === data[pixel * 4 + 1]) continue;
    const [x, y] = [pixel % width, Math.floor(pixel / width)];
    [left, top, right, bottom] = [Math.min(left, x), Math.min(top, y), Math.max(right, x), y];
  }
  return right < 0 ? null : { x: left, y: top, width: right - left + 1, height: bottom - top + 1 };
}

/** One fixed filter: trying all five on every row takes several times as long, for much the same size. */
function encode(image: PNG): Buffer {
  return PNG.sync.write(image, { filterType: 2, deflateLevel: 6, deflateStrategy: 0 });
}
