// Records a release for the tests in test/released: its public surface, and a home that it wrote.
// Usage: node scripts/record-release.mjs CHECKOUT, where CHECKOUT has the released commit, installed and built.
import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pack } from "../test/released/archive.mjs";
import { recorded } from "../test/released/releases.mjs";
import { formatTable } from "../test/released/shapes.mjs";
import { SURFACES } from "../test/released/surfaces.mjs";
import { writeHome } from "../test/released/write-home.mjs";

if (process.argv.length !== 3) {
  console.error("Usage: node scripts/record-release.mjs CHECKOUT");
  process.exit(1);
}
const checkout = realpathSync(process.argv[2]);
const folder = recorded(
  execFileSync("git", ["rev-parse", "--short=7", "HEAD"], { cwd: checkout, encoding: "utf8" }).trim(),
);
// Fails if the folder exists: what was released does not change.
mkdirSync(folder);

const temporary = realpathSync(mkdtempSync(join(tmpdir(), "crew-release-")));
const scratch = () => mkdtempSync(join(temporary, "s-"));
for (const name of Object.keys(process.env)) if (name !== "PATH") delete process.env[name];
Object.assign(process.env, { HOME: scratch(), TMPDIR: temporary, GIT_CONFIG_NOSYSTEM: "1" });
writeFileSync(join(process.env.HOME, ".gitconfig"), "[user]\nname = Crew tests\nemail = tests@example.invalid\n");

try {
  for (const [name, read] of Object.entries(SURFACES)) {
    writeFileSync(join(folder, `${name}.jsonl`), formatTable(await read(checkout, scratch())));
  }
  const root = scratch();
  pack(root, await writeHome(checkout, root), folder);
  console.log(`Recorded in ${folder}.`);
} catch (error) {
  rmSync(folder, { recursive: true });
  throw error;
} finally {
  rmSync(temporary, { recursive: true });
}
