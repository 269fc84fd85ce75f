// What the definitions of commands share. It is loaded for every command, so it imports nothing heavy.
import { type Command, InvalidArgumentError } from "commander";
import type { CommandContext } from "../context.js";

/** The headings of `crew --help`, for a command's `helpGroup`. */
export const GROUPS = {
  start: "Get started:",
  follow: "Follow tasks:",
  steer: "Steer tasks:",
  operate: "Run and maintain:",
  more: "More:",
} as const;

export const JSON_FLAG = ["--json", "print the result as JSON"] as const;
export const TASK_ARGUMENT = ["<task>", "the task: any unique start of its id"] as const;

/** Gets the command's arguments and then its options. It may return an exit code; a `CrewError` exits with 1. */
type Handler = (context: CommandContext, ...args: never[]) => unknown;

/** An action that loads its handler only when the command is run: `.action(lazily(() => import("./x.js"), "x"))`. */
export function lazily<Name extends string>(load: () => Promise<Record<NoInfer<Name>, Handler>>, name: Name) {
  return async function (this: Command, ...args: unknown[]): Promise<void> {
    const [module, { CommandContext }] = await Promise.all([load(), import("../context.js")]);
    const context = new CommandContext(this.optsWithGlobals<{ home?: string }>().home);
    try {
      const code: unknown = await Reflect.apply(module[name], undefined, [context, ...args]);
      if (typeof code === "number") process.exitCode = code;
    } finally {
      await context.close();
    }
  };
}

/** For `.addHelpText("after", …)`. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** Parses an option that may be given several times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

export function wholeNumber(least: number, most: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Expected a whole number from ${least} to ${most}.`);
  };
}
