import { parseJson, clip, clipMiddle } from "../../system/text.js";
import { messageOf } from "../../system/errors.js";
import type { Tool, ToolReply } from "../../system/tool.js";
import type { AgentEvent } from "../executor.js";
import { OUTPUT_CHARS } from "./browse.js";
import { type History, imageUrl, type ToolCall } from "./history.js";
import { PathRefused } from "./path-guard.js";

const KEPT_DENIALS = 50;

export interface ToolboxOptions {
  tools: readonly Tool[];
  seesImages: boolean;
  signal: AbortSignal;
  onEvent(event: AgentEvent): void;
}

/** Carries out a model's tool calls. Whatever goes wrong in one is told to the model, which may try another way. */
export class Toolbox {
  readonly denials: string[] = [];

  constructor(private readonly options: ToolboxOptions) {}

  get tools(): readonly Tool[] {
    return this.options.tools;
  }

  /** One after another, since an edit may rest on the one before it. */
  async answer(calls: readonly ToolCall[], history: History): Promise<void> {
    const { signal, onEvent } = this.options;
    const screenshots: string[] = [];
    for (const call of calls) {
      onEvent({ type: "tool", name: call.function.name, input: call.function.arguments });
      signal.throwIfAborted();
      const { text, images = [], isError = false } = await untilAborted(this.#call(call), signal);
      const output = clipMiddle(text, OUTPUT_CHARS);
      onEvent({ type: "tool_result", output, isError });
      history.messages.push({ role: "tool", tool_call_id: call.id, content: isError ? `Error: ${output}` : output });
      screenshots.push(...images);
    }
    history.showScreenshots(screenshots);
  }

  /** Whether `text` holds a call to one of the tools, in a form that a server failed to parse. */
  isPrintedCall(text: string): boolean {
    const forms = /"(?:name|tool|function)"\s*:\s*"([\w-]+)"|(?:<function=|<tool_call>\s*|\[TOOL_CALLS\])([\w-]+)/g;
    const named = [...text.matchAll(forms)].map((match) => match[1] ?? match[2]);
    return this.tools.some(({ name }) => named.includes(name));
  }

  /** The reply's images are data URLs. */
  async #call({ function: call }: ToolCall): Promise<ToolReply> {
    const input = parseJson(call.arguments.trim() || "{}");
    // Servers refuse a conversation that holds arguments which they cannot parse.
    if (input === undefined || call.arguments.trim() === "") call.arguments = "{}";
    const tool = this.tools.find(({ name }) => name === call.name);
    if (!tool) {
      const offered = this.tools.map(({ name }) => name).join(", ") || "none";
      this.#deny(`${call.name}: not offered in this step`);
      return { text: `There is no tool called ${call.name}. Your tools: ${offered}.`, isError: true };
    }
    if (input === undefined) return { text: "The arguments are not valid JSON.", isError: true };
    try {
      const { images = [], ...reply } = await tool.call(input);
      if (this.options.seesImages || images.length === 0) return { ...reply, images: images.map(imageUrl) };
      return { ...reply, text: `${reply.text}\n[You cannot see images, so this one is left out.]` };
    } catch (error) {
      if (error instanceof PathRefused) this.#deny(`${call.name}: ${error.message}`);
      return { text: messageOf(error), isError: true };
    }
  }

  #deny(denial: string): void {
    if (this.denials.length < KEPT_DENIALS) this.denials.push(clip(denial, 300));
  }
}

/** A lent tool takes no signal, and must not hold the call past its deadline. */
function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener("abort", abort);
    work.then(resolve, reject).finally(() => signal.removeEventListener("abort", abort));
  });
}
