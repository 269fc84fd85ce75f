import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { clip, decodeText } from "../../system/text.js";
import type { AgentRequest } from "../executor.js";
import type { PathGuard } from "./path-guard.js";

const INSTRUCTION_FILES = ["AGENTS.md", "CLAUDE.md"];
const INSTRUCTION_CHARS = 32_000;

/** What an agent CLI would tell its model. It is made anew for each call, so a resumed one gets today's rules. */
export function systemPrompt(request: AgentRequest, fence: PathGuard): string {
  const parts = [
    "You work unattended: nobody can answer a question. Act only through the function calls on offer, and never " +
      "write a call as text. You have no shell and cannot run commands or tests, so never say that you ran one. " +
      "A reply with no function call ends your work and is your report.",
  ];
  if (request.ownTools !== "none") {
    parts.push(`Your working folder is ${fence.cwd}. You can reach only files in: ${fence.roots.join(", ")}.`);
  }
  if (request.access !== "none") parts.push(...projectInstructions(fence));
  // Not as `response_format`: many servers then force JSON from the first turn, and no tool is ever called.
  if (request.schema) parts.push(`Your report is one JSON value with this schema:\n${JSON.stringify(request.schema)}`);
  return parts.join("\n\n");
}

function projectInstructions(fence: PathGuard): string[] {
  const folders = new Set([...fence.roots, fence.cwd]);
  const byText = new Map<string, string>();
  for (const path of [...folders].flatMap((folder) => INSTRUCTION_FILES.map((name) => join(folder, name)))) {
    const text = readInstructions(fence, path);
    // One of the two files is often a link to the other.
    if (text && !byText.has(text)) byText.set(text, fence.name(path));
  }
  return [...byText].map(([text, name]) => `The project's instructions, from ${name}:\n\n${text}`);
}

/** Nothing for a file that is missing, or that is a link to somewhere the model may not read. */
function readInstructions(fence: PathGuard, path: string): string | undefined {
  try {
    const file = fence.target(path);
    return statSync(file).isFile() ? clip(decodeText(readFileSync(file)).trim(), INSTRUCTION_CHARS) : undefined;
  } catch {
    return undefined;
  }
}
