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

/** Asks for a yes or a no. Ctrl-C and Ctrl-D end the command. */
export async function confirm(question: string, usual: boolean): Promise<boolean> {
  const { createInterface } = await import("node:readline");
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string | undefined>((resolve) => {
    terminal.once("close", () => resolve(undefined)).question(`${question} ${usual ? "[Y/n]" : "[y/N]"} `, resolve);
  });
  terminal.close();
  if (answer === undefined) throw new CrewError("Stopped. Nothing was changed.");
  return answer.trim() === "" ? usual : /^y(es)?$/i.test(answer.trim());
}

/** Fires at the first Ctrl-C or SIGTERM, so that the command can clear up. A second one ends it at once. */
export function interruption(): AbortSignal {
  const stop = new AbortController();
  for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => stop.abort(new CrewError("Interrupted.")));
  return stop.signal;
}
