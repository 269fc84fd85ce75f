import type { Git } from "../git/git.js";
import { diffTrees } from "../git/objects.js";

const MARKER = "^(<{7,}|>{7,})( |$)";

/** The files in which `tree` adds a conflict marker to `base`. `=======` alone is also a heading, so it is not one. */
export async function filesWithMarkers(git: Git, base: string, tree: string): Promise<string[]> {
  // With renames followed, moving a file that has always had markers adds none.
  const diff = ["-M", "--text", `-G${MARKER}`];
  const fields = await diffTrees(git, [...diff, "--name-status", "--diff-filter=AMRT"], base, tree);
  const found: string[] = [];
  while (fields.length > 0) {
    const names = fields.splice(0, fields[0]?.startsWith("R") ? 3 : 2).slice(1);
    const path = names.at(-1) ?? "";
    const [patch, [, , attribute]] = await Promise.all([
      git.text([
        "diff-tree",
        "-r",
        ...diff,
        "-p",
        "-U0",
        base,
        tree,
        "--",
        ...names.map((name) => `:(literal)${name}`),
      ]),
      git.fields(["check-attr", "-z", "conflict-marker-size", "--", path]),
    ]);
    const size = Number(attribute) || 7;
    if (new RegExp(`^\\+(<{${size}}|>{${size}})( |$)`, "m").test(patch)) found.push(path);
  }
  return found;
}

export function markerProblem(paths: readonly string[]): string {
  return (
    `Conflict markers remain in ${paths.join(", ")}. Resolve them. ` +
    "(A file that is meant to hold such lines needs `conflict-marker-size=32` in .gitattributes.)"
  );
}
