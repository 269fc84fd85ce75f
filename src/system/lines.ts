export interface LineReader {
  write(text: string): void;
  /** Delivers a last line that had no line end. */
  end(): void;
}

/** Turns chunks into lines. A line longer than `longest` arrives in pieces, so memory stays bounded. */
export function lineReader(onLine: (line: string) => void, longest = 16_000_000): LineReader {
  return wholeLines((text) => {
    for (const line of text.split("\n")) onLine(line);
  }, longest);
}

/** Passes on all of a chunk's finished lines as one text, so that masking sees a secret that two chunks split. */
export function wholeLines(onLines: (text: string) => void, longest: number): LineReader {
  let pending = "";
  const end = () => {
    const line = pending;
    pending = "";
    if (line !== "") onLines(line);
  };
  return {
    write(text) {
      const cut = text.lastIndexOf("\n");
      if (cut >= 0) onLines(pending + text.slice(0, cut));
      pending = cut >= 0 ? text.slice(cut + 1) : pending + text;
      if (pending.length > longest) end();
    },
    end,
  };
}
