// No init system runs here. The units are read by systemd's and Python's own parsers, and their commands are run.
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { findExecutable } from "../../src/system/files.js";
import { describeWith } from "../support/needs.js";
import { git, scratch } from "../support/scratch.js";
import { filesIn, KEY, oddCrew } from "./service-fixture.js";

const python = ["/usr/bin/python3", "python3"].map((name) => findExecutable(name)).find(Boolean);
const analyze = findExecutable("systemd-analyze");

/** What systemd makes of a unit, from the dump that it prints while it verifies. */
function readUnits(files, scope) {
  const env = { HOME: scratch(), XDG_RUNTIME_DIR: scratch(), LC_ALL: "C.UTF-8" };
  const verify = (more) =>
    spawnSync(analyze, ["verify", "--man=no", "--generators=no", ...scope, ...files], {
      env: { ...env, ...more },
      encoding: "utf8",
    });
  const { status, stderr } = verify();
  expect([status, stderr.split("\n").filter((line) => line.includes("crew"))]).toEqual([0, []]);
  const dump = verify({ SYSTEMD_LOG_LEVEL: "debug" }).stdout;
  const all = (key) => [...dump.matchAll(new RegExp(`^\\s*${key}: (.*)$`, "gm"))].map((hit) => hit[1]);
  // The dump quotes words for a shell. systemd turns $$ into $ only as it starts the command.
  const words = execFileSync("/bin/sh", ["-c", `printf '%s\\0' ${all("Command Line")[0]}`], { encoding: "utf8" });
  const command = words.split("\0").slice(0, -1);
  expect(command.join("").replaceAll("$$", "")).not.toContain("$");
  return {
    all,
    command: command.map((word) => word.replaceAll("$$", "$")),
    env: Object.fromEntries(all("Environment").map((pair) => /^(\w+)=(.*)$/.exec(pair).slice(1))),
  };
}

function readPlist(file) {
  const code = "import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], 'rb'))))";
  return JSON.parse(execFileSync(python, ["-c", code, file], { encoding: "utf8" }));
}

async function expectToLand(crew, [command, ...args], env) {
  const id = await crew.add("Land", { workflow: "docs" });
  const child = spawn(command, args, { env, cwd: "/", stdio: "ignore" });
  onTestFinished(() => void child.kill("SIGKILL"));
  const exited = once(child, "exit");
  await expect.poll(() => crew.status(id)).toBe("done");
  expect([git(crew.repo, "show", "main:a.md"), readFileSync(join(crew.stage, "key"), "utf8")]).toEqual(["done", KEY]);
  if (!args.includes("--tick")) child.kill("SIGTERM");
  expect(await exited).toEqual([0, null]);
  await crew.idle(id);
}

describeWith(analyze || process.platform === "darwin", "Install systemd.", "under systemd", () => {
  const onLinux = it.runIf(analyze);

  onLinux("has a unit whose own command, with only its own environment, lands a task", async () => {
    const { crew, home, env, service } = await oddCrew();
    expect(await service("install", "--systemd")).toMatchObject({ code: 0 });
    const files = filesIn(join(env.HOME, ".config/systemd/user"));
    const unit = readUnits(files, ["--user"]);
    expect(unit.command).toEqual(["/bin/sh", join(home, "bin/crew"), "dispatch"]);
    expect(unit.env).toEqual({ PATH: env.PATH, HOME: env.HOME, CREW_NODE: process.execPath });
    expect(["KillMode", "Restart", "OOMPolicy"].flatMap(unit.all)).toEqual(["process", "on-failure", "continue"]);
    await expectToLand(crew, unit.command, unit.env);
  });

  onLinux("has a system timer whose tick leaves a worker to land the task", async () => {
    const { crew, service } = await oddCrew();
    const folder = scratch("units");
    expect(await service("install", "--system", "--every", "60", "--dir", folder)).toMatchObject({ code: 0 });
    const unit = readUnits(filesIn(folder), ["--system"]);
    expect(["Type", "KillMode", "OnUnitInactiveSec"].flatMap(unit.all)).toEqual(["oneshot", "process", "1min"]);
    expect(unit.all("User")).toHaveLength(1);
    await expectToLand(crew, unit.command, unit.env);
  });
});

describeWith(python, "Install Python 3, for its plist parser.", "under launchd", () => {
  it("has an agent whose own command, with only its own environment, lands a task", async () => {
    const { crew, home, env, service, calls } = await oddCrew();
    await service("install", "--launchd");
    const [file] = filesIn(join(env.HOME, "Library/LaunchAgents"));
    expect(readPlist(file)).toMatchObject({
      AbandonProcessGroup: true,
      KeepAlive: { SuccessfulExit: false },
      StandardErrorPath: join(home, "logs/service.log"),
    });
    await service("install", "--launchd", "--timer");
    const agent = readPlist(file);
    expect([agent.StartInterval, agent.KeepAlive, agent.EnvironmentVariables.PATH]).toEqual([180, undefined, env.PATH]);
    await expectToLand(crew, agent.ProgramArguments, agent.EnvironmentVariables);

    await service("stop");
    expect(await service("status")).toMatchObject({ code: 1, stdout: expect.stringContaining("not loaded") });
    const verbs = ["enable", "bootstrap", "bootout"];
    expect(calls().map((call) => call.split(" ")[1])).toEqual([...verbs, ...verbs]);
  });
});
