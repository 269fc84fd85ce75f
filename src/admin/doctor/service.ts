import { existsSync } from "node:fs";
import { userInfo } from "node:os";
import { z } from "zod";
import type { Home } from "../../settings/home.js";
import { namedVariables } from "../../system/environment.js";
import { parseJson } from "../../system/text.js";
import { runTool } from "../run-tool.js";
import { installedService, launcherFile, type Service } from "../service/definition.js";
import { envFile } from "../service/env-file.js";
import { managerOf } from "../service/manager.js";
import { unitFiles } from "../service/units.js";
import { type Finding, fail, findingSchema, ok, warn } from "./finding.js";

const REINSTALL = "Run `crew service install` from a shell in which `crew doctor --here` passes.";

/** Checks the service, and repeats every check in its environment. Findings that are already in `here` are left out. */
export async function checkService(home: Home, here: readonly Finding[]): Promise<Finding[]> {
  const service = installedService(home);
  if (!service) return [ok("service", "none is installed")];
  const gone = unitFiles(home, service).find(({ path }) => !existsSync(path));
  if (gone) return [fail("service", `${gone.path} is missing.`, REINSTALL)];
  const manager = managerOf(home, service);
  const [{ running, detail }, lingerFix, inside] = await Promise.all([
    manager.state(),
    manager.lingerFix(),
    checkInside(home, service, here),
  ]);
  return [
    running
      ? ok("service", `${service.name} is ${detail}`)
      : fail("service", `${service.name} is ${detail}.`, "Read `crew service logs`, then run: crew service start"),
    ...(lingerFix
      ? [warn("service", "Lingering is off, so a logout ends it and its workers.", `Run: ${lingerFix}`)]
      : []),
    ...inside,
  ];
}

async function checkInside(home: Home, service: Service, here: readonly Finding[]): Promise<Finding[]> {
  const { username } = userInfo();
  // What the init system itself adds to a unit's environment.
  const session =
    service.manager === "launchd" ? ["SSH_AUTH_SOCK", "TMPDIR"] : ["XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"];
  const env = { USER: username, LOGNAME: username, ...namedVariables(service.system ? [] : session), ...service.env };
  const run = await runTool("/bin/sh", [launcherFile(home), "doctor", "--here", "--json"], { env, timeoutMs: 300_000 });
  const findings = z.object({ findings: z.array(findingSchema) }).safeParse(parseJson(run.stdout)).data?.findings;
  if (!findings) return [fail("service", `Its command does not start: ${run.summary}`, REINSTALL)];

  const isKnown = ({ check, message }: Finding) => here.some((one) => one.check === check && one.message === message);
  const own = findings.filter((finding) => finding.level !== "ok" && !isKnown(finding));
  if (own.length === 0) return [ok("service", "its own environment shows no other problem")];
  const carry = `\`crew service install\` gives the service this shell's PATH and variables; see also ${envFile(home)}.`;
  return own.map(({ check, fix, ...finding }) => ({ ...finding, check: `service: ${check}`, fix: `${fix} ${carry}` }));
}
