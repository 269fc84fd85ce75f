import { cpSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { packagePath } from "../../src/system/package.js";
import { git, scratch } from "../support/scratch.js";

const manifest = JSON.parse(readFileSync(packagePath("package.json"), "utf8"));

function copyOf(names) {
  const folder = scratch("source");
  for (const name of names) {
    cpSync(packagePath(name), join(folder, name), { recursive: true, filter: (path) => !path.endsWith("dist/types") });
  }
  return folder;
}

/** The built package under another version. Every prompt for Review ends with that version, which tells who ran it. */
export function packageAt(version) {
  const folder = copyOf(manifest.files.filter((name) => !name.startsWith("!")));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ ...manifest, version }));
  writeFileSync(join(folder, "seed/prompts/review.md"), `Review for release ${version}.`);
  return folder;
}

/** A repository that holds this checkout's sources as they are now, committed or not. */
export function checkoutCopy({ installed = true } = {}) {
  const listed = git(packagePath(), "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0");
  const gone = git(packagePath(), "ls-files", "-z", "--deleted").split("\0");
  const folder = copyOf(listed.filter((name) => name !== "" && !gone.includes(name)));
  git(folder, "init", "-q");
  git(folder, "add", "-A");
  git(folder, "commit", "-qm", "Crew");
  if (installed) symlinkSync(packagePath("node_modules"), join(folder, "node_modules"));
  return folder;
}
