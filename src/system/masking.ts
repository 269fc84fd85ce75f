/** Shorter values (`1`, `true`, `debug`) are settings, and masking them would garble every report. */
const SHORTEST_SECRET = 8;
/** Long enough to count as secrets, but masking them would spoil paths such as `config/production.yml`. */
const COMMON_VALUES = new Set(["production", "development", "localhost", "127.0.0.1"]);
const MASK = "[masked]";

/** Replaces known secrets in text that is about to be stored or logged. */
export class Masker {
  #secrets: string[] = [];

  add(...values: string[]): void {
    // Output is masked line by line and also as JSON, so each line and each escaped form is a secret too.
    const forms = values
      .flatMap((value) => [value, ...value.split(/\r?\n/)])
      .flatMap((value) => [value, JSON.stringify(value).slice(1, -1)])
      .filter((value) => value.trim().length >= SHORTEST_SECRET && !COMMON_VALUES.has(value.trim().toLowerCase()));
    this.#secrets = [...new Set([...this.#secrets, ...forms])].sort((a, b) => b.length - a.length);
  }

  mask(text: string): string {
    return this.#secrets.reduce((masked, secret) => masked.replaceAll(secret, MASK), text);
  }

  /** A copy of a JSON value with every string in it masked. */
  maskAll<T>(value: T): T {
    return JSON.parse(JSON.stringify(value, (_key, item) => (typeof item === "string" ? this.mask(item) : item)));
  }
}
