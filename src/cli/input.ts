import { readFileSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { CrewError, codeOf, messageOf } from "../system/errors.js";
import { decodeText } from "../system/text.js";

const CAUSES: Record<string, string> = { ENOENT: "there is no such file", EISDIR: "it is a folder" };

/** The text of a file that a person names, or of stdin for `-`. */
export async function readInput(source: string): Promise<string> {
  try {
    return decodeText(source === "-" ? await buffer(process.stdin) : readFileSync(source));
  } catch (error) {
    const cause = CAUSES[codeOf(error) ?? ""] ?? messageOf(error);
    throw new CrewError(`Cannot read ${source}: ${cause}. Name a text file, or - for stdin.`);
  }
}

/** Whether a person is there to answer a question. */
export function isInteractive(): boolean {
  return process.stdin.isTTY === true && process.stderr.isTTY === true;
}

/** Reads one line at the terminal. Ctrl-C and Ctrl-D end the command, with `ifStopped` as its error. */
export async function askLine(prompt: string, ifStopped: string): Promise<string> {
  const { createInterface } = await import("node:readline");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const line = await new Promise<string | undefined>((resolve) => {
    terminal.once("close", () => resolve(undefined)).question(prompt, resolve);
  });
  terminal.close();
  if (line === undefined) throw new CrewError(ifStopped);
  return line;
}

/** Asks for a yes or a no. An empty answer gives `usual`. */
export async function confirm(question: string, usual: boolean): Promise<boolean> {
  const answer = await askLine(`${question} ${usual ? "[Y/n]" : "[y/N]"} `, "Stopped. Nothing was changed.");
  return answer.trim() === "" ? usual : /^y(es)?$/i.test(answer.trim());
}

/** Fires at the first Ctrl-C or SIGTERM, so that the command can clear up. A second one ends it at once. */
export function interruption(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort(new CrewError("Interrupted.")));
  return stop.signal;
}
