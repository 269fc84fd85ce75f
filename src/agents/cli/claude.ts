import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { findExecutable } from "../../system/files.js";
import type { OwnTools } from "../executor.js";
import { type CliAdapter, type CliCall, ownFolders } from "./adapter.js";
import { removePlaceholders } from "./claude-placeholders.js";
import { claudeReader } from "./claude-stream.js";
import { probe } from "./probe.js";

/** Lists, so that a tool that a later version adds stays off. */
const TOOLS: Record<OwnTools, string[]> = {
  none: [],
  read: ["Read", "Grep", "Glob"],
  all: ["Read", "Grep", "Glob", "Edit", "Write", "NotebookEdit", "Bash", "WebFetch", "WebSearch"],
};

export const claude: CliAdapter = {
  title: "Claude Code",
  // Its install script puts the binary in place, and npm 12 runs no script that is not allowed by name.
  install: "npm install -g --allow-scripts=@anthropic-ai/claude-code @anthropic-ai/claude-code",
  testedVersion: "2.1.358",
  login: "claude auth login",
  locations: ["CLAUDE_CONFIG_DIR"],
  attachesImages: true,
  reportsCost: true,

  async sandboxObstacle({ env }) {
    if (process.platform === "darwin") {
      const tried = await probe({ command: "/usr/bin/sandbox-exec", env }, [
        "-p",
        "(version 1)(allow default)",
        "true",
      ]);
      return tried.ok ? undefined : `sandbox-exec cannot run (${tried.reason})`;
    }
    const command = findExecutable("bwrap");
    if (!command || !findExecutable("socat")) return "it needs the packages bubblewrap and socat";
    // In a container bubblewrap is often installed, and yet not allowed to make these namespaces.
    const tried = await probe({ command, env }, "--ro-bind / / --unshare-all --dev /dev --proc /proc true".split(" "));
    return tried.ok ? undefined : `bubblewrap cannot run (${tried.reason})`;
  },

  launch(call, progress) {
    const tidy = () => {
      if (call.sandboxed && call.request.ownTools === "all")
        new Set([call.request.cwd, ...call.request.roots]).forEach(removePlaceholders);
    };
    // Also beforehand, for a run that was killed together with its worker.
    tidy();
    const images = (call.request.images ?? []).map((path) => ({
      type: "image",
      source: { type: "base64", media_type: "image/png", data: readFileSync(path, "base64") },
    }));
    // Claude Code attaches any file that the last block names after an @, so the task's text must not be the last.
    const texts = [call.prompt, "Please begin."].map((text) => ({ type: "text", text }));
    const message = { role: "user", content: [...images, ...texts] };
    return {
      args: argumentsFor(call),
      env: { DISABLE_AUTOUPDATER: "1", CLAUDE_CODE_DISABLE_AUTO_MEMORY: "1" },
      stdin: `${JSON.stringify({ type: "user", message })}\n`,
      onMessage: claudeReader(call, progress),
      onExit: tidy,
    };
  },
};

function argumentsFor(call: CliCall): string[] {
  const { request, resumed, toolServer } = call;
  const file = (name: string, content: unknown) => {
    writeFileSync(join(call.folder, name), JSON.stringify(content));
    return join(call.folder, name);
  };
  const args = ["-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"];
  args.push("--strict-mcp-config", "--disable-slash-commands", "--setting-sources", "project");
  args.push("--tools", TOOLS[request.ownTools].join(","), "--max-turns", String(request.maxTurns));
  // Claude Code refuses to skip permissions as root, so the shell is allowed by name.
  args.push("--permission-mode", request.ownTools === "all" ? "acceptEdits" : "dontAsk");
  args.push("--settings", file("settings.json", settingsFor(call)));
  for (const root of request.roots) if (root !== request.cwd) args.push("--add-dir", root);
  if (toolServer) {
    const mcpServers = { [toolServer.name]: { type: "http", url: toolServer.url } };
    args.push("--mcp-config", file("mcp.json", { mcpServers }));
  }
  if (request.model) args.push("--model", request.model);
  // It refuses a schema that names a draft newer than its own.
  if (request.schema) args.push("--json-schema", JSON.stringify({ ...request.schema, $schema: undefined }));
  if (request.limits.maxCostUsd !== undefined) args.push("--max-budget-usd", String(request.limits.maxCostUsd));
  if (resumed) args.push(`--resume=${resumed.id}`);
  return args;
}

function settingsFor({ request, sandboxed, toolServer }: CliCall) {
  const writes = request.ownTools === "all";
  const allow = [
    ...(writes ? ["Bash", "WebFetch", "WebSearch"] : []),
    ...(toolServer ? [`mcp__${toolServer.name}`] : []),
  ];
  const open = ownFolders(request);
  const sandbox = {
    enabled: true,
    failIfUnavailable: true,
    allowUnsandboxedCommands: false,
    filesystem: { denyRead: request.hidden, allowRead: open, allowWrite: open },
    network: { allowLocalBinding: true, allowedDomains: ["*"] },
  };
  return {
    permissions: { allow },
    // A hook is a command that runs outside the sandbox, whatever tools the agent has.
    disableAllHooks: !writes || sandboxed,
    sandbox: writes && sandboxed ? sandbox : { enabled: false },
  };
}
