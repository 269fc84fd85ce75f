import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { OwnTools } from "../executor.js";
import type { CliAdapter, CliCall } from "./adapter.js";
import { assertRestrictable, prepareGeminiHome } from "./gemini-home.js";
import { geminiReader } from "./gemini-stream.js";

const READING = ["read_file", "list_directory", "glob", "grep_search"];
const TOOLS: Record<OwnTools, string[]> = {
  none: [],
  read: READING,
  all: [
    ...READING,
    "write_file",
    "replace",
    "run_shell_command",
    "list_background_processes",
    "read_background_output",
    "web_fetch",
    "google_web_search",
  ],
};

export const gemini: CliAdapter = {
  title: "Gemini CLI",
  install: "npm install -g @google/gemini-cli",
  testedVersion: "0.72.0",
  login: "gemini",
  locations: ["GEMINI_CLI_HOME", "GEMINI_CLI_SYSTEM_SETTINGS_PATH", "GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION"],
  attachesImages: false,
  reportsCost: false,

  sandboxObstacle: async () => "Crew uses neither of its sandboxes, as they cannot hide Crew's home",

  launch(call, progress) {
    const { request, resumed, toolServer } = call;
    if (request.ownTools !== "all") assertRestrictable(request.cwd);
    const args = ["--output-format", "stream-json", "--skip-trust", "--yolo", "--admin-policy", writePolicy(call)];
    args.push("--extensions", "none", "--allowed-mcp-server-names", toolServer?.name ?? "none");
    for (const root of request.roots) if (root !== request.cwd) args.push("--include-directories", root);
    if (request.model) args.push("--model", request.model);
    if (resumed) args.push(`--resume=${resumed.id}`);
    return {
      args,
      env: { GEMINI_CLI_HOME: prepareGeminiHome(call), GEMINI_CLI_NO_RELAUNCH: "true", NO_BROWSER: "true" },
      stdin: call.prompt,
      ...geminiReader(call, progress),
    };
  },
};

/** Its plan mode is no restriction, since the model may leave it. A policy of this rank holds. */
function writePolicy({ request, toolServer, folder }: CliCall): string {
  const rule = (decision: string, priority: number, match: string) =>
    `[[rule]]\n${match}\ndecision = "${decision}"\npriority = ${priority}\n`;
  const rules = [
    rule("deny", 900, 'toolName = "*"'),
    ...TOOLS[request.ownTools].map((name) => rule("allow", 950, `toolName = "${name}"`)),
    ...(toolServer ? [rule("allow", 950, `toolName = "*"\nmcpName = "${toolServer.name}"`)] : []),
  ];
  const path = join(folder, "policy.toml");
  writeFileSync(path, rules.join("\n"));
  return path;
}
