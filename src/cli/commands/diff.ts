import { plural, shortId } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { findTaskId } from "../lookup.js";
import { note, paint, print, printJson, type Span } from "../output/output.js";

interface Options {
  stat?: boolean;
  landed?: boolean;
  json?: boolean;
}

export async function diff(context: CommandContext, given: string, { stat, landed, json }: Options): Promise<void> {
  const task_id = await findTaskId(await context.api(), given);
  const { source, changes } = await context.ask("getdiff", { task_id, landed, patch: !stat });
  if (json) return printJson({ source, changes });
  if (source === "none") note(`Task ${shortId(task_id)} has ${landed ? "landed" : "changed"} nothing.`);
  for (const change of changes) {
    const what = source === "landed" ? `Landed as ${shortId(change.head)}` : "Not landed yet";
    note(paint("bold", `${what}: ${plural(change.paths.length, "file")}.`));
    if (stat) print(change.stat.trimEnd());
    else if (process.stdout.isTTY) print(...colourPatch(change.patch));
    // Down a pipe it is a patch for `git apply`, and must keep every character.
    else process.stdout.write(change.patch.endsWith("\n") ? change.patch : `${change.patch}\n`);
  }
}

export function colourPatch(patch: string): Span[] {
  let inHeader = false;
  return (
    patch
      .replace(/\n$/, "")
      // Whoever approves a change must see all of it, so a colour code in a file is shown and not dropped.
      .replaceAll("\u001b", "\\u001b")
      .split(/\r?\n/)
      .map((line) => {
        if (line.startsWith("diff ") || line.startsWith("@@")) inHeader = line.startsWith("diff ");
        if (inHeader) return paint("bold", line);
        return paint(
          line.startsWith("@@") ? "cyan" : line.startsWith("+") ? "green" : line.startsWith("-") ? "red" : undefined,
          line,
        );
      })
  );
}
