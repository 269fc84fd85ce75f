import { accessSync, constants, existsSync } from "node:fs";
import { dirname } from "node:path";
import type { Project } from "../../api/project.js";
import { locateProject, repositoryOf } from "../../landing/environment.js";
import { namedVariables } from "../../system/environment.js";
import { clip, listSome } from "../../system/text.js";
import type { Crew } from "../../task/crew.js";
import { runGit, runTool } from "../run-tool.js";
import { type Finding, fail, ok, warn } from "./finding.js";
import { checkDisk } from "./machine.js";
import { checkVariables } from "./providers.js";

/** Reads the repository and asks its remote for a branch. None of the project's own commands is run. */
export async function checkProject(crew: Crew, listed: Project): Promise<Finding[]> {
  const { project } = locateProject(crew, listed);
  const check = `project ${project.id}`;
  if (crew.settings.launcher.kind !== "local" && project.repo_url === null) {
    return [fail(check, "Hosts have nothing to clone.", `Run: crew project set ${project.id} repo_url URL`)];
  }
  const repository = repositoryOf(crew, project, 30_000);
  const { branch, remote } = await repository.target();
  const problems = checkVariables(check, project.env);

  const asked = remote && (await runGit(project.repo_path, ["ls-remote", remote, branch], namedVariables(project.env)));
  if (asked && asked.code !== 0) {
    const said = clip(asked.stderr.trim().split("\n")[0] || "no answer", 300);
    const fix = "Give git a key or a credential helper that needs no prompt, or set push to false.";
    problems.push(fail(check, `The remote ${remote} cannot be reached: ${said}`, fix));
  }
  const dirty = await repository.dirtyCheckout();
  if (dirty) {
    const message = `${dirty.checkout} has uncommitted changes (${listSome(dirty.paths)}), so no task starts.`;
    problems.push(warn(check, message, "Commit them, or set allow_dirty."));
  }
  const root = await repository.worktreeRoot();
  if (!canWrite(root))
    problems.push(fail(check, `${root} cannot be written.`, "Set worktree_root to a folder of yours."));
  const disk = checkDisk(check, root, crew.settings);
  if (disk.level !== "ok") problems.push(disk);
  for (const program of await missingPrograms(project)) {
    problems.push(warn(check, `Its commands call ${program}, which is not on PATH.`, `Install it, or add it to PATH.`));
  }
  if (project.checks.length === 0) {
    problems.push(warn(check, "It has no checks, so work lands unverified.", "Set them with `crew project set`."));
  }
  if (project.quiesced) problems.push(warn(check, "It is paused.", `Run: crew resume ${project.id}`));
  if (project.simultaneity === 0) {
    const fix = `Run: crew project set ${project.id} simultaneity 2`;
    problems.push(warn(check, "Its simultaneity is 0, so no task starts.", fix));
  }
  return [ok(check, `${project.repo_path} lands on ${remote ? `${remote}/${branch}` : branch}`), ...problems];
}

function canWrite(folder: string): boolean {
  if (!existsSync(folder)) return canWrite(dirname(folder));
  try {
    accessSync(folder, constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

/** The first word of each command, where it is a plain name that the shell does not know. */
async function missingPrograms({ setup, checks, teardown, preview, qa_install, deploy }: Project): Promise<string[]> {
  const commands = [...setup, ...checks, ...teardown, preview, qa_install, deploy].filter((one) => one !== null);
  const words = commands.map((one) => (typeof one === "string" ? one.trim().split(/\s/)[0] : one.command) ?? "");
  const names = [...new Set(words)].filter((word) => /^\w[\w.+-]*$/.test(word));
  const script = 'for name do command -v "$name" >/dev/null || echo "$name"; done';
  return (await runTool("/bin/sh", ["-c", script, "sh", ...names])).stdout.split("\n").filter(Boolean);
}
