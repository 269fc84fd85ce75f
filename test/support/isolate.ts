// Runs before every test file: no test may see the real home folder, a key, or the machine's git settings.
import { mkdirSync, mkdtempSync, realpathSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll } from "vitest";

const kept = /^(PATH|CI|LANG|TERM|NODE_ENV|VITEST.*|CREW_TEST_.*)$/;
const root = realpathSync(mkdtempSync(join(tmpdir(), "crew-test-")));
const outer = process.env.TMPDIR;
for (const name of Object.keys(process.env)) if (!kept.test(name)) delete process.env[name];

process.env.HOME = join(root, "home");
process.env.TMPDIR = root;
process.env.GIT_CONFIG_NOSYSTEM = "1";
mkdirSync(process.env.HOME);
const own = join(root, `crew-${process.getuid()}`);
mkdirSync(own, { mode: 0o700 });
symlinkSync(process.env.CREW_TEST_PORT_LOCKS, join(own, "ports"));
writeFileSync(
  join(process.env.HOME, ".gitconfig"),
  "[user]\nname = Crew tests\nemail = tests@example.invalid\n[init]\ndefaultBranch = main\n",
);

afterAll(() => {
  if (outer) process.env.TMPDIR = outer;
  else delete process.env.TMPDIR;
  if (!process.env.CREW_TEST_KEEP) rmSync(root, { recursive: true, force: true, maxRetries: 5 });
});
