import { existsSync } from "node:fs";

/** Why no worker could start, if an upgrade has removed the Node that this process runs on. */
export function nodeProblem(): string | undefined {
  if (existsSync(process.execPath)) return undefined;
  return `${process.execPath} was removed. Start Crew again; if that fails, run: crew doctor`;
}
