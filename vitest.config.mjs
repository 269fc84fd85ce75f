// docs/testing.md describes the two suites.
import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

const SLOWEST_FIRST = [/\/test\/e2e\/(chaos\.|crash-|hosts|publish-|qa-)/, /\/test\/(e2e|github|web)\//, /./];

/** Vitest begins with the largest files, which are not the slowest. A slow one that began last would run alone. */
class SlowestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => SLOWEST_FIRST.findIndex((pattern) => pattern.test(moduleId));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

function testsIn(folder) {
  return readdirSync(join(import.meta.dirname, folder), { withFileTypes: true }).flatMap((entry) => {
    const path = `${folder}/${entry.name}`;
    if (entry.isDirectory()) return entry.name === "node_modules" ? [] : testsIn(path);
    return path.endsWith(".test.ts") ? path : [];
  });
}

function projectOf(file) {
  if (file.endsWith(".system.test.ts")) return "system";
  return readFileSync(join(import.meta.dirname, file), "utf8").includes("vi.mock(") ? "quick-mocking" : "quick";
}

const files = testsIn("test");

function project(name, isolate) {
  const test = {
    name,
    isolate,
    include: files.filter((file) => projectOf(file) === name),
    setupFiles: ["test/support/isolate.ts"],
    // Deadlines only catch a hang. They are long so that a busy machine fails nothing.
    testTimeout: 300_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 90_000, interval: 50 } },
  };
  return { test };
}

export default defineConfig({
  test: {
    globalSetup: ["test/support/port-locks.ts"],
    // One more than there are cores, so that none idles while a test waits for a heartbeat or a deadline.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: SlowestFirst },
    // Most quick files take less time to run than to load, so they share processes. One that mocks a module cannot.
    projects: [project("quick", false), project("quick-mocking", true), project("system", true)],
  },
});
