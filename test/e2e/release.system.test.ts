import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, readdirSync, readFileSync, readlinkSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { lock } from "proper-lockfile";
import { expect, it } from "vitest";
import { listReleases, prune, writeRecord } from "../../src/admin/release/store.js";
import { checkoutCopy, packageAt } from "../admin/release-source.js";
import { makeCrew } from "../support/crew.js";
import { git, scratch } from "../support/scratch.js";

async function release(crew, ...args) {
  const { code, stdout, stderr } = await crew.run("release", ...args, "--json");
  expect(code, stderr).toBe(0);
  return JSON.parse(stdout);
}

const inUse = async (crew) => (await release(crew, "list")).releases.filter((one) => one.in_use).map(({ id }) => id);

it("deploys and rolls back while a task is in Build, and the task lands once", async () => {
  const crew = await makeCrew({ agent: { Build: 'hold "$TITLE"; echo x > "$TITLE.txt"; pass' } });
  const { home } = crew;
  const daemon = await crew.daemon();
  const starts = () => daemon.stderr.split("Crew is running").length - 1;
  await release(crew, "deploy", packageAt("1.0.0"));
  await expect.poll(starts).toBe(2);
  const first = await crew.add("first");
  await crew.held("first");

  expect(await release(crew, "deploy", packageAt("2.0.0"))).toMatchObject({ from: "1.0.0", release: { id: "2.0.0" } });
  await expect.poll(starts).toBe(3);
  const second = await crew.add("second");
  await crew.held("second");
  // A release that cannot even start does not stand in the way of a rollback from it.
  writeFileSync(home.path("current/dist/crew.js"), "throw new Error('Broken.');");
  execFileSync(home.path("bin/crew"), ["release", "rollback"], { stdio: "pipe" });
  await expect.poll(starts).toBe(4);
  expect([readlinkSync(home.path("current")), await inUse(crew)]).toEqual(["releases/1.0.0", ["2.0.0", "1.0.0"]]);

  // Six newer releases, of which only the records matter here.
  const [model] = listReleases(home);
  for (const n of [3, 4, 5, 6, 7, 8]) {
    writeRecord(home.path("releases", `${n}.0.0`), { ...model, id: `${n}.0.0`, deployed_at: `300${n}-01-01` });
  }
  expect(prune(home)).toEqual(["3.0.0"]);

  for (const [id, title, version] of [
    [first, "first", "1.0.0"],
    [second, "second", "2.0.0"],
  ]) {
    crew.release(title);
    await expect.poll(() => crew.status(id)).toBe("done");
    await crew.idle(id);
    expect((await crew.sessions(id, "Build")).map(({ status }) => status)).toEqual(["completed"]);
    expect(crew.prompt(id, "Review")).toContain(`release ${version}`);
  }
  expect(git(crew.repo, "rev-list", "--count", "main")).toBe("3");
  // A worker lets go of its task a moment before it exits, and keeps its release until then.
  await expect.poll(() => prune(home)).toEqual(["2.0.0"]);
  expect([(await daemon.stop()).code, existsSync(home.daemonFile)]).toEqual([0, false]);
});

it("names a checkout's release by its commit, leaves out what is uncommitted, and ticks from it", async () => {
  const crew = await makeCrew();
  const checkout = checkoutCopy();
  appendFileSync(join(checkout, "seed/workflows/docs.yaml"), "]not yaml");
  const { stdout, stderr } = await crew.run("release", "deploy", checkout);
  const id = git(checkout, "rev-parse", "HEAD").slice(0, 12);
  expect(stdout, stderr).toBe(`${id} is active.\n`);
  expect(stderr).toContain("uncommitted changes");
  const registry = JSON.parse(readFileSync(crew.home.path("current/workflows/registry.json"), "utf8"));
  expect([registry.docs.reworkTarget, registry.docs.steps[1]]).toEqual(["Write", { name: "Write", identity: "tate" }]);

  rmSync(checkout, { recursive: true });
  crew.script({ Triage: "hold triage" });
  await crew.add("Tick");
  await crew.tick([]);
  await crew.held("triage");
  expect(await inUse(crew)).toEqual([id]);
  expect(await crew.run("release", "rollback")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no earlier"),
  });
});

it("deploys a tarball, and never rewrites a release with other files of the same version", async () => {
  const crew = await makeCrew();
  const source = packageAt("1.0.0");
  const tarball = join(scratch(), "crew.tgz");
  execFileSync("tar", ["-czf", tarball, "-C", dirname(source), basename(source)]);
  await release(crew, "deploy", tarball);
  appendFileSync(join(source, "identities/wren.md"), "Be brief.");
  expect((await release(crew, "deploy", source)).release).toMatchObject({ id: "1.0.0_2", previous: "1.0.0" });
  expect((await release(crew, "deploy", tarball)).release).toMatchObject({ id: "1.0.0", previous: "1.0.0_2" });
  expect(readdirSync(crew.home.path("releases"))).toEqual(["1.0.0", "1.0.0_2"]);
});

const someChunk = (source) =>
  join(
    source,
    "dist/chunks",
    readdirSync(join(source, "dist/chunks")).find((name) => name.startsWith("undici")),
  );

it.each([
  ["a bad workflow", "docs.yaml", (source) => appendFileSync(join(source, "seed/workflows/docs.yaml"), "]x")],
  ["code that is seldom loaded and cannot be", "does not load", (source) => appendFileSync(someChunk(source), "}{")],
  ["a worker that crashes", "Crashed.", (source) => writeFileSync(join(source, "dist/worker.js"), "throw 'Crashed.'")],
  ["no way to read the home", "crew.json is not valid", (_, crew) => crew.configure({ fromTheFuture: true })],
])("does not activate a release with %s", async (_, message, spoil) => {
  const crew = await makeCrew();
  const source = packageAt("1.0.0");
  spoil(source, crew);
  expect(await crew.run("release", "deploy", source)).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  });
  expect([readdirSync(crew.home.path("releases")), (await crew.run("release", "current")).code]).toEqual([[], 1]);
});

it("makes one switch at a time", async () => {
  const crew = await makeCrew();
  const unlock = await lock(crew.home.path("releases"), { realpath: false });
  expect(await crew.run("release", "rollback")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("under way"),
  });
  await unlock();
});
