import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { makeCrew } from "../support/crew.js";
import { scratch } from "../support/scratch.js";
import { filesIn, KEY, oddCrew } from "./service-fixture.js";

it("prints a unit without installing it, and keeps secrets in a private file and out of the unit", async () => {
  const { crew, home, env, service, calls } = await oddCrew();
  const { stdout } = await service("install", "--systemd", "--print");
  expect([calls(), readdirSync(env.HOME), existsSync(join(home, "service.env"))]).toEqual([[], [], false]);

  await service("install", "--systemd");
  const [unit] = filesIn(join(env.HOME, ".config/systemd/user"));
  expect(stdout).toBe(`# ${unit}\n${readFileSync(unit, "utf8")}`);
  expect(stdout + readFileSync(join(home, "service.json"), "utf8")).not.toContain("secret");
  const file = join(home, "service.env");
  expect(statSync(file).mode & 0o777).toBe(0o600);

  const read = () => execFileSync("/bin/sh", ["-c", '. "$0"; printf %s "$AGENT_KEY|$MINE|$STRAY_API_KEY"', file]);
  appendFileSync(file, 'MINE="by hand"');
  await crew.run("service", "install", "--systemd", { env: { AGENT_KEY: undefined } });
  expect(String(read())).toBe(`${KEY}|by hand|`);
  await crew.run("service", "install", "--systemd", { env: { AGENT_KEY: "new" } });
  expect([String(read()), readFileSync(file, "utf8").includes("second=line")]).toEqual(["new|by hand|", false]);
});

it("drives systemd, says when lingering is off, and leaves no unit behind", async () => {
  const { env, service, calls } = await oddCrew();
  expect(await service("start")).toMatchObject({ code: 1, stderr: expect.stringContaining("crew service install") });
  expect((await service("install", "--systemd")).stderr).toContain("loginctl enable-linger");
  const { name, running } = JSON.parse((await service("status", "--json")).stdout);
  expect(running).toBe(true);
  await service("stop");
  expect(await service("status")).toMatchObject({ code: 1, stdout: expect.stringContaining("inactive (dead)") });
  expect((await service("logs", "-n", "5")).stdout).toBe("A line of the journal.\n");
  await service("uninstall");
  const systemctl = (verb) => `systemctl --user ${verb}${verb === "daemon-reload" ? "" : ` ${name}.service`}`;
  expect(calls()).toEqual([
    ...["daemon-reload", "enable", "restart", "stop"].map(systemctl),
    `journalctl --user-unit=${name}.service --lines=5 --no-pager`,
    ...["stop", "disable", "daemon-reload"].map(systemctl),
  ]);
  expect(readdirSync(join(env.HOME, ".config/systemd/user"))).toEqual([]);
});

it("records no service where there is no systemd", async () => {
  const crew = await makeCrew({ env: { PATH: scratch("empty") } });
  expect((await crew.run("service", "install", "--systemd")).stderr).toContain("no systemctl");
  expect(JSON.parse((await crew.run("service", "status", "--json")).stdout).installed).toBe(false);
});
