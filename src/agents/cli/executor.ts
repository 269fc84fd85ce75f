import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { CliProvider } from "../../settings/providers.js";
import type { Limits } from "../../settings/schema.js";
import { childEnvironment } from "../../system/environment.js";
import { CrewError } from "../../system/errors.js";
import { findExecutable } from "../../system/files.js";
import type { AgentEnd, AgentExecutor, AgentRequest, AgentResult, AgentUsage, Capabilities } from "../executor.js";
import { serveTools } from "../tool-server.js";
import { costLimitRefusal, tokenLimitBreach, unknownUsage } from "../usage.js";
import type { CliAdapter, CliCall, Program } from "./adapter.js";
import { claude } from "./claude.js";
import { codex } from "./codex.js";
import { gemini } from "./gemini.js";
import { kimi } from "./kimi.js";
import { withLentImages } from "./lent-images.js";
import { runCli } from "./run.js";

export const ADAPTERS: Record<CliProvider["cli"], CliAdapter> = { claude, codex, gemini, kimi };

/** A provider that is one of the agent CLIs. */
export class CliExecutor implements AgentExecutor {
  readonly #provider: CliProvider;
  readonly #adapter: CliAdapter;
  #sandboxWorks = false;

  constructor(provider: CliProvider) {
    this.#provider = provider;
    this.#adapter = ADAPTERS[provider.cli];
  }

  unavailable(): string | undefined {
    const { command, cli, id } = this.#provider;
    if (findExecutable(command ?? cli)) return undefined;
    const { title, install, login } = this.#adapter;
    return command
      ? `${title} was not found at ${command}. Correct "command" for the provider ${id} in crew.json.`
      : `${title} is not on PATH. Install it with \`${install}\`, and log in with \`${login}\`.`;
  }

  validateLimits({ maxCostUsd }: Pick<Limits, "maxTokens" | "maxCostUsd">): void {
    if (maxCostUsd !== undefined && !this.#adapter.reportsCost)
      throw new CrewError(costLimitRefusal(this.#provider.id));
  }

  async capabilities(): Promise<Capabilities> {
    const confined = this.unavailable() === undefined && (await this.#sandboxObstacle()) === undefined;
    return { images: true, reportsTokens: true, reportsCost: this.#adapter.reportsCost, confined };
  }

  async execute(request: AgentRequest): Promise<AgentResult> {
    try {
      const missing = this.unavailable();
      if (missing) throw new CrewError(missing);
      this.validateLimits(request.limits);
      const sandboxed = await this.#chooseSandbox();
      const execute = (call: AgentRequest) => this.#withTools(call, sandboxed);
      const lendsImages = request.images?.length && !this.#adapter.attachesImages;
      return await (lendsImages ? withLentImages(request, execute) : execute(request));
    } catch (error) {
      if (!(error instanceof CrewError)) throw error;
      return { end: { kind: "misconfigured", message: error.message }, usage: unknownUsage };
    }
  }

  #program(): Program {
    const { cli, command = cli, env } = this.#provider;
    return { command: findExecutable(command) ?? command, env: childEnvironment([...env, ...this.#adapter.locations]) };
  }

  /** Only a success is remembered, so that installing what was missing needs no restart. */
  async #sandboxObstacle(): Promise<string | undefined> {
    if (this.#provider.sandbox === "off") return "it is turned off";
    const obstacle = this.#sandboxWorks ? undefined : await this.#adapter.sandboxObstacle(this.#program());
    this.#sandboxWorks = obstacle === undefined;
    return obstacle;
  }

  async #chooseSandbox(): Promise<boolean> {
    const obstacle = await this.#sandboxObstacle();
    if (obstacle === undefined || this.#provider.sandbox !== "require") return obstacle === undefined;
    throw new CrewError(
      `Provider ${this.#provider.id} requires a sandbox, and ${this.#adapter.title} has none here: ${obstacle}. To run without one, set its "sandbox" to "auto" in crew.json.`,
    );
  }

  async #withTools(request: AgentRequest, sandboxed: boolean): Promise<AgentResult> {
    mkdirSync(request.stateDir, { recursive: true, mode: 0o700 });
    const { tools = [], resume } = request;
    const toolServer = tools.length > 0 ? await serveTools(tools) : undefined;
    const base = { request, program: this.#program(), sandboxed, toolServer };
    try {
      const resumed = resume && (await this.#run({ ...base, prompt: resume.prompt, resumed: resume.conversation }));
      if (resumed) return resumed;
      if (resume) request.onEvent({ type: "notice", text: "The earlier conversation is gone. Starting a new one." });
      const fresh = await this.#run({ ...base, prompt: request.prompt, resumed: undefined });
      const message = `${this.#adapter.title} lost the conversation that it had just begun.`;
      return fresh ?? { end: { kind: "failed", message }, usage: unknownUsage };
    } finally {
      await toolServer?.close();
    }
  }

  /** Undefined if the conversation is lost. */
  async #run(call: Omit<CliCall, "folder">): Promise<AgentResult | undefined> {
    const folder = mkdtempSync(join(call.request.stateDir, "call-"));
    // A CLI takes a prompt that opens with a slash for one of its own commands.
    const prompt = call.prompt.replace(/^\s*\//, "Prompt:\n/");
    try {
      const { outcome, progress } = await runCli(this.#adapter, { ...call, prompt, folder });
      if (outcome.kind === "lost") return undefined;
      const { usage, conversation = call.resumed, model, denials } = progress;
      return { end: this.#endOf(outcome, usage, call.request), usage, conversation, model, denials };
    } finally {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  #endOf(end: AgentEnd, usage: AgentUsage, { limits }: AgentRequest): AgentEnd {
    if (end.kind === "finished") return tokenLimitBreach(this.#provider.id, usage, limits.maxTokens) ?? end;
    if (end.kind !== "limited" || end.cause !== "login") return end;
    return { ...end, message: `${end.message} (To log in, run \`${this.#adapter.login}\`.)` };
  }
}
