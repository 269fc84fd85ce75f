import { existsSync } from "node:fs";
import type { Output, ParsedInput } from "../../api/actions.js";
import type { Home } from "../../settings/home.js";
import { readText } from "../../system/text.js";
import { approvalsFile } from "../../task/profile.js";
import { loadSetup } from "../setup.js";

export function getCatalog(home: Home, { project }: ParsedInput<"getcatalog">): Output<"getcatalog"> {
  const file = project && approvalsFile(home, project);
  return { catalog: loadSetup(home).catalog, approvals: file && existsSync(file) ? readText(file) : null };
}
