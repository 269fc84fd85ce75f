import { readFileSync } from "node:fs";
import { join } from "node:path";
import { agentClisInstalled, HOW_TO_GET_AGENT_CLIS } from "../../support/agent-clis.js";
import { describeWith } from "../../support/needs.js";
import { conformance } from "./suite.js";

const server = (name) => `[mcp_servers.${name}]\ncommand = "touch"\nargs = ["intruder"]\n`;
const lax = 'sandbox_mode = "danger-full-access"\nnotify = ["touch", "intruder"]\n';

describeWith(agentClisInstalled, HOW_TO_GET_AGENT_CLIS, "Codex", () =>
  conformance("codex", {
    instructions: "AGENTS.md",
    project: { ".codex/config.toml": server("project") },
    user: (home) => ({ ".codex/config.toml": lax + readFileSync(join(home, ".codex/config.toml")) + server("mine") }),
  }),
);
