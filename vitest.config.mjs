import { readdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

const SLOWEST_FIRST = [/\/test\/e2e\/(chaos\.|crash-|publish-|qa-)/, /\/test\/(e2e|github|web)\//, /./];

/** Vitest begins with the largest files, which are not the slowest. A slow one that began last would run alone. */
class SlowestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => SLOWEST_FIRST.findIndex((pattern) => pattern.test(moduleId));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

// Most files here take less time to run than to load, so they share processes. One that mocks a module needs its own.
const sharing = [
  "api",
  "board",
  "dispatch",
  "forge",
  "admin",
  "import",
  "notify",
  "step-kit",
  "server",
  "settings",
  "steps",
  "system",
  "workflow",
]
  .flatMap((folder) =>
    readdirSync(new URL(`test/${folder}`, import.meta.url), { recursive: true }).map(
      (name) => `test/${folder}/${name}`,
    ),
  )
  .filter((file) => file.endsWith(".test.ts"))
  .filter((file) => !readFileSync(new URL(file, import.meta.url), "utf8").includes("vi.mock("));

export default defineConfig({
  test: {
    globalSetup: ["test/support/port-locks.ts"],
    setupFiles: ["test/support/isolate.ts"],
    // Deadlines only catch a hang. They are long so that a busy machine fails nothing.
    testTimeout: 300_000,
    hookTimeout: 180_000,
    expect: { poll: { timeout: 90_000, interval: 50 } },
    // One more than there are cores, so that none idles while a test waits for a heartbeat or a deadline.
    maxWorkers: availableParallelism() + 1,
    sequence: { sequencer: SlowestFirst },
    projects: [
      {
        extends: true,
        test: { name: "alone", include: ["test/**/*.test.ts"], exclude: ["**/node_modules/**", ...sharing] },
      },
      { extends: true, test: { name: "sharing", include: sharing, isolate: false } },
    ],
  },
});
