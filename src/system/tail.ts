const BYTES_PER_CHAR = 2;

/**
 * The end of a stream of text, kept in a ring buffer outside the heap. Slicing a string again and again leaves large
 * garbage that is collected late, so heavy output would double the process's memory.
 */
export class Tail {
  #ring = Buffer.alloc(0);
  #written = 0;

  constructor(private readonly chars: number) {}

  /** Whether the start has been dropped. */
  get cut(): boolean {
    return this.#written > this.chars;
  }

  write(text: string): void {
    this.#makeRoom(this.#written + text.length);
    const kept = text.slice(-this.chars);
    const at = (this.#written + text.length - kept.length) % this.chars;
    this.#ring.write(kept.slice(0, this.chars - at), at * BYTES_PER_CHAR, "utf16le");
    this.#ring.write(kept.slice(this.chars - at), 0, "utf16le");
    this.#written += text.length;
  }

  /** The last `chars` characters, or all that is kept. */
  text(chars = this.chars): string {
    const read = (from: number, to: number) =>
      this.#ring.toString("utf16le", from * BYTES_PER_CHAR, to * BYTES_PER_CHAR);
    const length = Math.min(chars, this.chars, this.#written);
    const from = (this.#written - length) % this.chars;
    const to = Math.min(from + length, this.chars);
    return (read(from, to) + read(0, length - (to - from))).replace(/^[\uDC00-\uDFFF]/, "");
  }

  /** Grows on demand, since most streams are short and megabytes for each would keep the garbage collector busy. */
  #makeRoom(chars: number): void {
    if (this.#ring.length >= Math.min(chars, this.chars) * BYTES_PER_CHAR) return;
    const larger = Buffer.alloc(Math.min(chars * 8, this.chars) * BYTES_PER_CHAR);
    this.#ring.copy(larger);
    this.#ring = larger;
  }
}
