// What has been seen of a project's checks outside any task's record. The home keeps one small file for each.
import { z } from "zod";
import type { Project } from "../api/project.js";
import type { Home } from "../settings/home.js";
import { digest } from "../system/digest.js";
import { readJsonFile, writeFileAtomic } from "../system/files.js";
import { checkRules } from "../workflow/waits.js";

/** A run in which the checks passed. `canFail` is null if they were not also tried on spoiled source. */
const trialSchema = z.object({ canFail: z.boolean().nullable() });
type Trial = z.output<typeof trialSchema>;

function fileOf(home: Home, project: Project, despite: readonly string[]): string {
  return home.path("trials", digest([project.repo_path, checkRules(project), despite]));
}

/** It counts for the project's present checks and set-up. `despite` names the problems that did not make them fail. */
export function recordTrial(home: Home, project: Project, trial: Trial, despite: readonly string[] = []): void {
  writeFileAtomic(fileOf(home, project, despite), JSON.stringify(trial));
}

export function findTrial(home: Home, project: Project, despite: readonly string[] = []): Trial | undefined {
  return readJsonFile(fileOf(home, project, despite), trialSchema);
}
