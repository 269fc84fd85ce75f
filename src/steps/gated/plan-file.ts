import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Plan } from "../../api/plan.js";
import { planMarkdown } from "../../api/plan-views.js";
import { writeFileAtomic } from "../../system/files.js";
import { normalizeLines, readText } from "../../system/text.js";

/** Each revision has a file of its own, so a new one never overwrites an edit to the last. */
export function planFile(evidenceDir: string, { digest, contract }: Plan): string {
  return join(evidenceDir, `plan-${contract.revision}-${digest.slice(0, 8)}.md`);
}

export function writePlanFile(evidenceDir: string, plan: Plan): string {
  const file = planFile(evidenceDir, plan);
  writeFileAtomic(file, planMarkdown(plan));
  return file;
}

/** The file's text if a person has edited it. What an editor does by itself on saving is no edit. */
export function editedPlanText(evidenceDir: string, plan: Plan): string | undefined {
  const file = planFile(evidenceDir, plan);
  if (plan.contract.profile !== "plan" || !existsSync(file)) return undefined;
  const plain = (text: string) =>
    normalizeLines(Buffer.from(text).toString())
      .split("\n")
      .map((line) => line.trimEnd())
      .join("\n")
      .trim();
  const text = readText(file);
  return plain(text) === plain(planMarkdown(plan)) ? undefined : text;
}
