import type { z } from "zod";
import { type EndpointProvider, providerSchema } from "../../settings/providers.js";
import type { Limits } from "../../settings/schema.js";
import { wakingDeadline } from "../../system/clock.js";
import { namedVariables } from "../../system/environment.js";
import { CrewError, describeIssues } from "../../system/errors.js";
import { describeEnd } from "../../system/run-process.js";
import {
  type AgentEnd,
  type AgentExecutor,
  type AgentRequest,
  type AgentResult,
  type Capabilities,
  costLimitRefusal,
  refusedCall,
  unknownUsage,
  whyUnfit,
} from "../executor.js";

/** A provider's entry as `crew.json` has it. */
export type EndpointProviderInput = Extract<z.input<typeof providerSchema>, { kind: "openai-compatible" }>;

/** A model behind `POST <baseUrl>/chat/completions`, with file tools from Crew and no shell. */
export class OpenAICompatibleExecutor implements AgentExecutor {
  readonly #provider: EndpointProvider;

  constructor(provider: EndpointProviderInput) {
    const { data, error } = providerSchema.safeParse(provider);
    if (data?.kind !== "openai-compatible") {
      const problem = error ? describeIssues(error) : 'kind: expected "openai-compatible"';
      throw new CrewError(`Cannot use this endpoint provider: ${problem}.`);
    }
    this.#provider = data;
  }

  unavailable(): string | undefined {
    const { id, apiKeyEnv } = this.#provider;
    const key = this.#key();
    if (!apiKeyEnv || /^[ -~]+$/.test(key ?? "")) return undefined;
    const problem = key ? "holds characters that no key has" : "is not set";
    return `Provider ${id} has no key: ${apiKeyEnv} ${problem}. Set it in the environment that Crew starts from.`;
  }

  validateLimits({ maxCostUsd }: Pick<Limits, "maxTokens" | "maxCostUsd">): void {
    if (maxCostUsd !== undefined) throw new CrewError(costLimitRefusal(this.#provider.id));
  }

  /** A few endpoints report a cost, but nothing says beforehand that this one will. */
  async capabilities(): Promise<Capabilities> {
    return { images: this.#provider.images, reportsTokens: true, reportsCost: false, confined: true };
  }

  async execute(request: AgentRequest): Promise<AgentResult> {
    const { id } = this.#provider;
    const { model, role } = request;
    const unavailable = this.unavailable();
    if (unavailable) return refusedCall(unavailable);
    if (!model) return refusedCall(`Provider ${id} has no default model. Set agents.${role}.model in crew.json.`);
    const unfit = whyUnfit(this.#provider, request);
    return unfit ? refusedCall(unfit) : this.#run(request, model);
  }

  async #run(request: AgentRequest, model: string): Promise<AgentResult> {
    const { ToolLoop } = await import("./tool-loop.js");
    if (request.signal.aborted) return { end: { kind: "cancelled" }, usage: unknownUsage };
    const provider = this.#provider;
    const controller = new AbortController();
    let stopped: AgentEnd | undefined;
    const stop = (end: AgentEnd) => {
      stopped ??= end;
      controller.abort();
    };
    const expiry = (deadline: "total" | "idle", afterMs: number) => {
      const message = `Provider ${provider.id} ${describeEnd({ kind: "timed_out", deadline, afterMs })}.`;
      return wakingDeadline(afterMs, () => stop({ kind: "timed_out", message }));
    };
    const { signal } = controller;
    const loop = new ToolLoop({ provider, key: this.#key(), model, request, signal, onActivity: () => idle.restart() });
    const total = expiry("total", request.limits.timeoutMs);
    const idle = expiry("idle", request.limits.idleTimeoutMs);
    const cancel = () => stop({ kind: "cancelled" });
    request.signal.addEventListener("abort", cancel);
    try {
      return { end: await loop.run(), ...loop.facts };
    } catch (error) {
      if (!stopped) throw error;
      return { end: stopped, ...loop.facts };
    } finally {
      total.cancel();
      idle.cancel();
      request.signal.removeEventListener("abort", cancel);
    }
  }

  #key(): string | undefined {
    const { apiKeyEnv } = this.#provider;
    return apiKeyEnv && namedVariables([apiKeyEnv])[apiKeyEnv]?.trim();
  }
}
