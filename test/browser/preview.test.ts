import { readdirSync } from "node:fs";
import { describe, expect, it } from "vitest";
import { withPreview } from "../../src/browser/preview.js";
import { childEnvironment } from "../../src/system/environment.js";
import { ProcessScope } from "../../src/system/process-scope.js";
import { identify } from "../../src/system/process-table.js";
import { freePort } from "../support/free-port.mjs";
import { scratch, writeFiles } from "../support/scratch.js";
import { PREVIEW, serve, shopFiles } from "../support/web-app.js";

async function shop(overrides = {}, files = {}) {
  const [cwd, pids] = [scratch("shop"), scratch("pids")];
  writeFiles(cwd, { ...shopFiles({ pids }), ...files });
  const scope = new ProcessScope(scratch("scope"));
  const options = { command: PREVIEW, cwd, env: childEnvironment(), scope, startTimeoutMs: 120_000 };
  const living = () => readdirSync(pids).filter((pid) => identify(Number(pid)));
  return { options: { ...options, port: await freePort(), ...overrides }, living };
}
const read = async ({ url }) => (await fetch(url.replace("localhost", "127.0.0.1"))).text();
const never = () => expect.unreachable("the work ran without a product");

describe("a preview", () => {
  it("serves its own folder beside another, and both are gone afterwards", async () => {
    const [one, two] = [await shop({}, { "index.html": "one" }), await shop({}, { "index.html": "two" })];
    const result = await withPreview(one.options, (first) =>
      withPreview(two.options, async (second) => [await read(first), await read(second), one.living().length]),
    );
    expect(result.value.value).toEqual(["one", "two", 1]);
    expect([...one.living(), ...two.living()]).toEqual([]);
  });

  it("is stopped when the work throws", async () => {
    const { options, living } = await shop({ command: { command: process.execPath, args: ["server.mjs"] } });
    await expect(withPreview(options, () => Promise.reject(new Error("boom")))).rejects.toThrow("boom");
    expect(living()).toEqual([]);
  });

  it("fails as soon as its command does, with what that printed", async () => {
    const { options } = await shop({ command: "echo no database >&2; exit 3", startTimeoutMs: 3_600_000 });
    expect(await withPreview(options, never)).toEqual({
      kind: "unstarted",
      reason: `\`echo no database >&2; exit 3\` exited with code 3 before it answered on port ${options.port}`,
      output: "no database\n",
    });
  });

  it("gives up on a command that never listens", async () => {
    const { options } = await shop({ command: "sleep 600", startTimeoutMs: 300 });
    expect((await withPreview(options, never)).reason).toMatch(/did not answer on port \d+ within 300ms/);
  });

  it("waits while the server says that it is still starting", async () => {
    const server = `let asked = 0;
      (await import("node:http")).createServer((_, response) => response.writeHead(++asked < 4 ? 503 : 200).end("try " + asked))
        .listen(process.env.PORT, "127.0.0.1");`;
    const { options } = await shop({}, { "server.mjs": server });
    expect((await withPreview(options, read)).value).toBe("try 5");
  });

  it("never takes another server's pages for the product's", async () => {
    const other = await serve({ "/": "someone else" });
    const { options } = await shop({ port: Number(new URL(other.url).port) });
    expect((await withPreview(options, never)).reason).toBe(`port ${options.port} is already in use`);
    other.close();
  });

  it("stops waiting when it is cancelled", async () => {
    const cancel = new AbortController();
    const onOutput = () => cancel.abort(new Error("parked"));
    const { options } = await shop({ command: "echo up; sleep 600", signal: cancel.signal, onOutput });
    await expect(withPreview(options, never)).rejects.toThrow("parked");
  });
});
