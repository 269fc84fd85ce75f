import { spawnSync } from "node:child_process";
import { rmSync } from "node:fs";
import { userInfo } from "node:os";
import { CrewError } from "../../system/errors.js";
import { findExecutable, writeFileAtomic } from "../../system/files.js";
import { mustRun, runTool } from "../run-tool.js";
import type { Service } from "./definition.js";
import type { Manager } from "./manager.js";

export function systemd({ name, system, every }: Service): Manager {
  const unit = `${name}.${every === null ? "service" : "timer"}`;
  const scope = system ? [] : ["--user"];
  const needsSudo = system && process.getuid?.() !== 0;

  async function systemctl(...args: string[]): Promise<void> {
    if (needsSudo) return sudo(["systemctl", ...args]);
    await mustRun(`\`systemctl ${[...scope, ...args].join(" ")}\` failed`, "systemctl", [...scope, ...args]);
  }

  return {
    async install(files) {
      if (!findExecutable("systemctl")) {
        throw new CrewError("There is no systemctl on PATH. Run `dispatch` under the supervisor that you have.");
      }
      for (const { path, text } of files) {
        if (needsSudo) sudo(["sh", "-c", 'umask 022 && cat > "$1"', "sh", path], text);
        else writeFileAtomic(path, text, 0o644);
      }
      await systemctl("daemon-reload");
      await systemctl("enable", unit);
      await systemctl("restart", unit);
    },
    async uninstall(files) {
      // An install that failed half-way leaves files that systemd never knew, and those must go too.
      await systemctl("stop", unit).catch(async (error) => {
        if ((await this.state()).running) throw error;
      });
      await systemctl("disable", unit).catch(() => {});
      for (const { path } of files) {
        if (needsSudo) sudo(["rm", "-f", path]);
        else rmSync(path, { force: true });
      }
      await systemctl("daemon-reload").catch(() => {});
    },
    start: () => systemctl("start", unit),
    stop: () => systemctl("stop", unit),
    restart: () => systemctl("restart", unit),
    async state() {
      const shown = await runTool("systemctl", [...scope, "show", unit, "--property=ActiveState,SubState"]);
      if (!shown.ok) return { running: false, detail: shown.said };
      const property = (key: string) => new RegExp(`^${key}=(.*)$`, "m").exec(shown.stdout)?.[1] ?? "unknown";
      const active = property("ActiveState");
      return { running: active === "active", detail: `${active} (${property("SubState")})` };
    },
    async lingerFix() {
      if (system) return undefined;
      const { username } = userInfo();
      const { stdout } = await runTool("loginctl", ["show-user", username, "--property=Linger"]);
      return stdout.trim() === "Linger=yes" ? undefined : `loginctl enable-linger ${username}`;
    },
    logsCommand: (lines, follow) => [
      "journalctl",
      `${system ? "--unit" : "--user-unit"}=${name}.service`,
      `--lines=${lines}`,
      "--no-pager",
      ...(follow ? ["--follow"] : []),
    ],
  };
}

/** It stays on the terminal, where sudo asks for its password. */
function sudo(args: string[], input = ""): void {
  const { status } = spawnSync("sudo", args, { input, stdio: ["pipe", 2, 2] });
  if (status !== 0) throw new CrewError(`\`sudo ${args.join(" ")}\` failed. Leave out --system to need no rights.`);
}
