// Runs once for the whole suite. Each file has a temp folder of its own, but ports belong to the whole machine.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

export function setup() {
  const folder = mkdtempSync(join(tmpdir(), "crew-test-ports-"));
  process.env.CREW_TEST_PORT_LOCKS = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
