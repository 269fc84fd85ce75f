import { readFileSync } from "node:fs";
import { z } from "zod";
import { messageOf } from "../../system/errors.js";
import { AcpClient, type AcpError } from "./acp.js";
import type { CliCall, CliCommand } from "./adapter.js";
import { classify, hopelessRetry } from "./classify.js";
import { followJournal, type JournalEntry } from "./kimi-journal.js";
import { type CliEnd, outOfTurns, type Progress } from "./progress.js";

const AUTH_REQUIRED = -32000;
const JOURNAL_POLL_MS = 500;

const opened = z.object({
  sessionId: z.string().optional(),
  configOptions: z.array(z.object({ id: z.string(), currentValue: z.unknown() })).default([]),
});

/** One prompt to Kimi Code, from the handshake to the result. */
export function kimiClient(call: CliCall, progress: Progress, home: string): Omit<CliCommand, "args"> {
  const { request, resumed, toolServer } = call;
  const acp = new AcpClient(progress);
  let readJournal = () => {};
  let polling: NodeJS.Timeout | undefined;
  let turnEnd: Extract<JournalEntry, { type: "turn.ended" }> | undefined;
  let answer: CliEnd | undefined;

  function onEntry(entry: JournalEntry): void {
    if (entry.type === "turn.ended") turnEnd = entry;
    else if (entry.type === "usage.record") {
      const { inputOther, inputCacheRead, inputCacheCreation, output } = entry.usage;
      progress.spent(inputOther + inputCacheRead + inputCacheCreation, output);
      progress.checkTokens();
    } else {
      const end = hopelessRetry(
        { message: entry.errorMessage, status: entry.statusCode },
        entry.failedAttempt,
        entry.delayMs,
      );
      if (end) progress.abandon(end);
      else progress.noticed(`${entry.errorMessage}. Retrying.`);
    }
  }

  async function converse(): Promise<CliEnd> {
    const greeted = await acp.request("initialize", { protocolVersion: 1, clientCapabilities: {} });
    if (!greeted.ok) return failureOf(greeted.error);
    const place = {
      cwd: request.cwd,
      additionalDirectories: request.roots.filter((root) => root !== request.cwd),
      mcpServers: toolServer ? [{ type: "http", name: toolServer.name, url: toolServer.url, headers: [] }] : [],
    };
    const session = await acp.request(resumed ? "session/resume" : "session/new", { ...place, sessionId: resumed?.id });
    if (!session.ok)
      return resumed && session.error.code !== AUTH_REQUIRED ? { kind: "lost" } : failureOf(session.error);
    const { sessionId = resumed?.id, configOptions } = opened.parse(session.result);
    if (!sessionId) return { kind: "failed", message: "Kimi Code opened a session with no id." };
    progress.began({ id: sessionId });

    const model = request.model ?? configOptions.find(({ id }) => id === "model")?.currentValue;
    if (typeof model === "string" && !model.startsWith("__")) progress.model = model;
    if (request.model) {
      const chosen = await acp.request("session/set_model", { sessionId, modelId: request.model });
      const message = `Kimi Code has no model ${request.model}. Name one from its config.toml in crew.json.`;
      if (!chosen.ok) return { kind: "misconfigured", message };
    }
    const unattended = await acp.request("session/set_mode", { sessionId, modeId: "auto" });
    if (!unattended.ok) return failureOf(unattended.error);

    readJournal = followJournal(home, sessionId, onEntry);
    polling = setInterval(readJournal, JOURNAL_POLL_MS).unref();
    const images = (request.images ?? []).map((path) => ({
      type: "image",
      mimeType: "image/png",
      data: readFileSync(path, "base64"),
    }));
    const reply = await acp.request("session/prompt", {
      sessionId,
      prompt: [{ type: "text", text: call.prompt }, ...images],
    });
    if (!reply.ok) return failureOf(reply.error);
    const { stopReason } = z.object({ stopReason: z.string() }).parse(reply.result);
    if (stopReason !== "end_turn") return { kind: "failed", message: `Kimi Code stopped early: ${stopReason}.` };
    return { kind: "finished", report: progress.flush() };
  }

  /** The journal may be written after the answer, so an answer is judged once the process is gone. */
  function judge(outcome: CliEnd): CliEnd {
    if (outcome.kind !== "finished") return outcome;
    if (!turnEnd) return { kind: "failed", message: "Kimi Code's journal does not say how its turn ended." };
    if (!turnEnd.error) return outcome;
    const { code, message, details } = turnEnd.error;
    if (code === "loop.max_steps_exceeded") return outOfTurns(request.maxTurns);
    return classify({ message: `${code}: ${message}`, status: details?.statusCode });
  }

  return {
    stdin(stream) {
      acp.open(stream);
      void converse()
        .catch((error): CliEnd => ({ kind: "failed", message: `Kimi Code could not be driven: ${messageOf(error)}` }))
        .then((outcome) => {
          answer = outcome;
          acp.close();
          progress.awaitExit();
        });
    },
    onMessage: (message) => acp.receive(message),
    onExit({ stderr }) {
      clearInterval(polling);
      readJournal();
      if (answer) progress.conclude(judge(answer));
      else if (!progress.conversation && stderr.includes("createZstdDecompress")) {
        const message =
          'Kimi Code needs Node 22.19 or later. Set the provider\'s "command" to a script that starts it with one.';
        progress.conclude({ kind: "misconfigured", message });
      }
    },
  };
}

function failureOf({ code, message }: AcpError): CliEnd {
  return classify({ message, status: code === AUTH_REQUIRED ? 401 : undefined });
}
