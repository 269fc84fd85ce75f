import type { EndpointProvider } from "../../settings/providers.js";
import { plural } from "../../system/text.js";
import type { AgentEnd, AgentEvent, AgentRequest, AgentResult } from "../executor.js";
import { addUsage, tokenLimitBreach, unknownUsage } from "../usage.js";
import { type Answer, ChatClient } from "./chat-client.js";
import { TOOL_ADVICE } from "./failures.js";
import { fileTools } from "./file-tools.js";
import { History, imageUrl } from "./history.js";
import { PathGuard } from "./path-guard.js";
import type { Reply } from "./reply-reader.js";
import { systemPrompt } from "./system-prompt.js";
import { Toolbox } from "./toolbox.js";

const REMINDER = "Nothing was done: only a real function call has any effect. Call the tools, and then report.";

export interface LoopOptions {
  provider: EndpointProvider;
  key?: string;
  model: string;
  request: AgentRequest;
  /** Fires on cancellation and at a deadline, and `run` then throws. */
  signal: AbortSignal;
  onActivity(): void;
}

/** One call to a bare model: ask, carry out its tool calls, and ask again until it reports. */
export class ToolLoop {
  readonly #client: ChatClient;
  readonly #toolbox: Toolbox;
  readonly #system: string;
  #history?: History;
  #resumed = false;
  #usage = unknownUsage;
  #lastUsage = unknownUsage;
  #model?: string;

  constructor(private readonly options: LoopOptions) {
    const { provider, request, signal } = options;
    const fence = new PathGuard(request);
    this.#system = systemPrompt(request, fence);
    this.#toolbox = new Toolbox({
      tools: [...fileTools(fence, request, signal), ...(request.tools ?? [])],
      seesImages: provider.images,
      signal,
      onEvent: (event) => this.#emit(event),
    });
    this.#client = new ChatClient({
      ...options,
      onNotice: (text) => this.#emit({ type: "notice", text }),
      onUsage: (usage) => {
        this.#lastUsage = usage;
        this.#usage = addUsage(this.#usage, usage);
      },
    });
  }

  /** What is known of the call, however it ended. */
  get facts(): Omit<AgentResult, "end"> {
    const { denials } = this.#toolbox;
    return {
      usage: this.#usage,
      ...(this.#history && { conversation: { id: this.#history.id } }),
      ...(this.#model && { model: this.#model }),
      ...(denials.length > 0 && { denials }),
    };
  }

  async run(): Promise<AgentEnd> {
    try {
      return await this.#turns();
    } finally {
      await this.#client.close();
    }
  }

  async #turns(): Promise<AgentEnd> {
    const { provider, model, request } = this.options;
    let history = this.#open(request.resume);
    let reminded = false;
    for (let turn = 1; turn <= request.maxTurns; turn++) {
      let answer = await this.#ask(history);
      if (!("reply" in answer) && answer.remedy === "shorten" && this.#resumed) {
        this.#emit({ type: "notice", text: "The earlier conversation no longer fits. Starting a new one." });
        history = this.#open(undefined);
        answer = await this.#ask(history);
      }
      if (!("reply" in answer)) return answer.end;
      const { calls, reasoning } = answer.reply;
      // Some servers leave the model's thinking in its text.
      const report = answer.reply.content.replace(/^\s*<think>[\s\S]*?<\/think>/, "").trim();
      this.#model = answer.reply.model ?? this.#model;
      if (report) this.#emit({ type: "text", text: report });
      const stop = this.#reasonToStop(answer.reply);
      if (stop) return stop;

      history.messages.push({
        role: "assistant",
        ...(calls.length > 0 ? { content: report, tool_calls: calls } : { content: report || "(no reply)" }),
        ...(calls.length > 0 && reasoning && { reasoning_content: reasoning }),
      });
      await this.#toolbox.answer(calls, history);
      history.save();
      if (calls.length > 0) continue;

      const lapse = this.#toolLapse(report, history);
      if (!lapse) return { kind: "finished", report };
      if (reminded || turn === request.maxTurns) {
        const message = `The model ${model} at provider ${provider.id} ${lapse}. ${TOOL_ADVICE}`;
        return { kind: history.hasToolCalls ? "failed" : "misconfigured", message };
      }
      reminded = true;
      this.#emit({ type: "notice", text: `The model ${lapse}. Reminding it once.` });
      history.say(REMINDER);
    }
    const message = `Provider ${provider.id} did not finish in ${plural(request.maxTurns, "turn")}. Raise the role's maxTurns, or split the task.`;
    return { kind: "failed", message };
  }

  #open(resume: AgentRequest["resume"]): History {
    const { stateDir, prompt, images = [] } = this.options.request;
    const earlier = resume && History.load(stateDir, resume.conversation.id);
    if (resume && !earlier)
      this.#emit({ type: "notice", text: "The earlier conversation is lost. Starting a new one." });
    const history = earlier ?? History.start(stateDir);
    history.say(earlier ? resume.prompt : prompt, images.map(imageUrl));
    this.#history = history;
    this.#resumed = earlier !== undefined;
    this.#emit({ type: "conversation", conversation: { id: history.id } });
    return history;
  }

  async #ask(history: History): Promise<Answer> {
    for (;;) {
      const messages = [{ role: "system" as const, content: this.#system }, ...history.messages];
      const answer = await this.#client.complete(messages, this.#toolbox.tools);
      if ("reply" in answer || answer.remedy !== "shorten" || !history.forgetOldResults()) return answer;
      this.#emit({ type: "notice", text: "The model's context is full. Dropping older tool results." });
    }
  }

  #reasonToStop({ finishReason }: Reply): AgentEnd | undefined {
    const { provider, request } = this.options;
    const breach =
      tokenLimitBreach(provider.id, this.#usage, request.limits.maxTokens) ??
      tokenLimitBreach(provider.id, this.#lastUsage, request.limits.maxTokens);
    if (breach || !["length", "content_filter", "error"].includes(finishReason ?? "")) return breach;
    const fix = finishReason === "length" ? " Raise the server's context or output limit." : "";
    return { kind: "failed", message: `Provider ${provider.id} cut the reply short (${finishReason}).${fix}` };
  }

  /** Why a reply with no tool call cannot be the report. */
  #toolLapse(report: string, history: History): string | undefined {
    const { access, ownTools } = this.options.request;
    // A model that has shown that it can call tools may quote a call in its report, but not open with one.
    const suspect = !history.hasToolCalls || /^(<|\[TOOL_CALLS\]|(```\w*\s*)?[[\s]*\{\s*"name")/.test(report);
    if (suspect && this.#toolbox.isPrintedCall(report)) return "printed a tool call as text";
    const mustWrite = access === "write" && ownTools === "all";
    return mustWrite && !history.hasToolCalls ? "called no tool in a step that must change files" : undefined;
  }

  #emit(event: AgentEvent): void {
    this.options.onActivity();
    this.options.request.onEvent(event);
  }
}
