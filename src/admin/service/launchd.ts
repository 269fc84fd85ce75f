import { rmSync } from "node:fs";
import { join } from "node:path";
import type { Home } from "../../settings/home.js";
import { sleep } from "../../system/clock.js";
import { CrewError } from "../../system/errors.js";
import { findExecutable, writeFileAtomic } from "../../system/files.js";
import { mustRun, runTool } from "../run-tool.js";
import type { Service } from "./definition.js";
import type { Manager } from "./manager.js";
import { labelOf } from "./units.js";

export function launchd(home: Home, service: Service): Manager {
  const domain = `gui/${process.getuid?.()}`;
  const job = `${domain}/${labelOf(service)}`;
  const launchctl = (...args: string[]) => mustRun(`\`launchctl ${args.join(" ")}\` failed`, "launchctl", args);
  const print = () => runTool("launchctl", ["print", job]);

  async function start(): Promise<void> {
    if ((await print()).ok) await launchctl("kickstart", job);
    else await launchctl("bootstrap", domain, join(service.folder, `${labelOf(service)}.plist`));
  }

  /** Unloads the job, since launchd would start a loaded one again. `bootout` returns before the job has gone. */
  async function stop(): Promise<void> {
    if (!(await print()).ok) return;
    const { said } = await runTool("launchctl", ["bootout", job]);
    for (let tries = 0; (await print()).ok; tries++) {
      if (tries === 120) throw new CrewError(`\`launchctl bootout ${job}\` did not stop the service: ${said}`);
      await sleep(250);
    }
  }

  return {
    start,
    stop,
    restart: () => stop().then(start),
    async install(files) {
      if (!findExecutable("launchctl")) throw new CrewError("There is no launchctl on PATH. Leave out --launchd.");
      await stop();
      for (const { path, text } of files) writeFileAtomic(path, text, 0o644);
      await launchctl("enable", job);
      await start();
    },
    async uninstall(files) {
      await stop();
      for (const { path } of files) rmSync(path, { force: true });
    },
    async state() {
      const { ok, stdout } = await print();
      const detail = ok ? (/^\s*state = (.*)$/m.exec(stdout)?.[1] ?? "loaded") : "not loaded";
      // Between its ticks, a timer's job is loaded and no more.
      return { running: ok && (service.every !== null || detail === "running"), detail };
    },
    lingerFix: async () => undefined,
    logsCommand: (lines, follow) => [
      "tail",
      "-n",
      String(lines),
      ...(follow ? ["-F"] : []),
      home.path("logs", "service.log"),
    ],
  };
}
