// What is wrong with a repository that no agent can mend. `crew project add`, doctor and a task's first step all ask here.
import { listTree } from "../../git/tree.js";
import type { Problem, ProblemSearch } from "../contract.js";
import { fetchTarget, type Repo, targetTip } from "../repo.js";
import { branchNameProblems } from "./branch-name.js";
import { dirtyFiles } from "./dirty-files.js";
import { outsidePaths } from "./outside-paths.js";
import { setUpWarnings } from "./warnings.js";

export async function findProblems(repo: Repo, search: ProblemSearch): Promise<Problem[]> {
  const { commit } = await targetTip(repo);
  const files = await listTree(repo.git, commit);
  const problems = [
    ...(await branchNameProblems(repo, commit, files, search)),
    ...(await outsidePaths(repo, files)),
    ...(await dirtyFiles(repo, commit, files)),
  ];
  if (search.taskId === undefined) return [...problems, ...(await setUpWarnings(repo))];
  // A task must not stop for what has been mended on the remote.
  const isStale = problems.length > 0 && !(await fetchTarget(repo)) && (await targetTip(repo)).commit !== commit;
  return isStale ? findProblems(repo, search) : problems;
}
