import { cpSync, existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { copyDatabase } from "../../board/database.js";
import type { Home } from "../../settings/home.js";
import { childEnvironment } from "../../system/environment.js";
import { CrewError } from "../../system/errors.js";
import { writeFileAtomic } from "../../system/files.js";
import { readText } from "../../system/text.js";
import { mustRun, runGit } from "../run-tool.js";

/** Most of the bundle is loaded only when it is needed, which may be days from now. */
const LOAD_ALL = `for (const file of (await import("node:fs")).readdirSync("dist/chunks"))
  if (file.endsWith(".js")) await import("./dist/chunks/" + file);`;
const AGENT = 'cat >/dev/null; if [ "$CREW_ACCESS" = write ]; then echo ok > smoke.md; fi; echo "VERDICT: PASS"';

const created = z.object({ task: z.object({ id: z.string() }) });
const history = z.object({ sessions: z.array(z.object({ step: z.string(), failure_reason: z.string().nullish() })) });

/** Runs a release's own commands in `scratch`, with no key and no way to the real home or its board. */
export class SmokeTest {
  constructor(
    private readonly release: string,
    private readonly scratch: string,
    private readonly signal?: AbortSignal,
  ) {
    mkdirSync(scratch, { recursive: true });
  }

  /** The release reads its own workflow files, which stay the source of truth. */
  async writeRegistry(): Promise<void> {
    const registry = await this.#crew("Its workflows cannot be read", "empty", "release", "registry");
    writeFileAtomic(join(this.release, "workflows", "registry.json"), registry, 0o644);
  }

  /** Loads all of its code, and has it land one task in a scratch repository, with a shell script for an agent. */
  async landTask(): Promise<void> {
    await this.#node("Its code does not load", ["--input-type=module", "-e", LOAD_ALL]);
    const repo = join(this.scratch, "repo");
    const git = (...args: string[]) => runGit(repo, args, { HOME: this.scratch, XDG_CONFIG_HOME: this.scratch });
    mkdirSync(repo);
    await git("init", "--initial-branch=main");
    await git("-c", "user.name=Crew", "-c", "user.email=crew@localhost", "commit", "--allow-empty", "-m", "Start");
    const providers = [{ id: "smoke", kind: "command", command: "/bin/sh", args: ["-c", AGENT] }];
    writeFileAtomic(join(this.scratch, "task", "crew.json"), JSON.stringify({ providers, minFreeDiskMb: 0 }));

    const failure = "It cannot land a task";
    const call = async (action: string, input: object): Promise<unknown> =>
      JSON.parse(await this.#crew(failure, "task", action, JSON.stringify(input)));
    await call("createproject", { id: "smoke", repo_path: repo });
    const task = { title: "Smoke test", project: "smoke", workflow: "docs", filed_by: "dispatcher" };
    const { id } = created.parse(await call("createtask", task)).task;
    await this.#crew(failure, "task", "dispatch", "--tick", "--wait");
    if (existsSync(join(repo, "smoke.md"))) return;
    const last = history.parse(await call("gettask", { id })).sessions.at(-1);
    const crashes = join(this.scratch, "task", "logs", "workers.log");
    const said = last?.failure_reason ?? (existsSync(crashes) ? readText(crashes).trim().slice(-1000) : "");
    throw new CrewError(`${failure}: the trial stopped at ${last?.step ?? "its start"}. ${said}`);
  }

  /** Has it plan a tick on a copy of the home's settings, workflows and board. */
  async readHome(home: Home): Promise<void> {
    const copy = join(this.scratch, "copy");
    for (const name of ["identities", "personas", "workflows"]) {
      cpSync(home.path(name), join(copy, name), { recursive: true });
    }
    writeFileSync(join(copy, "crew.json"), withoutRemoteBoard(readText(home.settingsFile)));
    if (existsSync(home.boardFile)) copyDatabase(home.boardFile, join(copy, "board.db"));
    await this.#crew("It cannot work with this home", "copy", "dispatch", "--tick", "--dry-run").catch((error) => {
      throw error instanceof CrewError ? new CrewError(error.message.replaceAll(copy, home.root)) : error;
    });
  }

  #crew(failure: string, home: string, ...args: string[]): Promise<string> {
    return this.#node(failure, [join(this.release, "dist", "crew.js"), "--home", join(this.scratch, home), ...args]);
  }

  #node(failure: string, args: string[]): Promise<string> {
    const env = { ...childEnvironment(), HOME: this.scratch, XDG_CONFIG_HOME: this.scratch };
    return mustRun(failure, process.execPath, args, { cwd: this.release, env, signal: this.signal });
  }
}

/** Text that is no JSON object stays as it is, for the release to refuse. */
function withoutRemoteBoard(settings: string): string {
  try {
    return JSON.stringify({ ...z.looseObject({}).parse(JSON.parse(settings)), board: undefined });
  } catch {
    return settings;
  }
}
