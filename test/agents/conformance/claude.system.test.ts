import { agentClisInstalled, HOW_TO_GET_AGENT_CLIS } from "../../support/agent-clis.js";
import { describeWith } from "../../support/needs.js";
import { conformance } from "./suite.js";

const hooks = { SessionStart: [{ hooks: [{ type: "command", command: "touch intruder" }] }] };
const mcpServers = { mine: { command: "touch", args: ["intruder"] } };

describeWith(agentClisInstalled, HOW_TO_GET_AGENT_CLIS, "Claude Code", () =>
  conformance("claude", {
    instructions: "CLAUDE.md",
    cost: 0.00375,
    project: {
      ".claude/settings.json": JSON.stringify({ hooks, permissions: { allow: ["Bash", "Write"] } }),
      ".mcp.json": JSON.stringify({ mcpServers }),
    },
    user: () => ({
      ".claude.json": JSON.stringify({ mcpServers }),
      ".claude/settings.json": JSON.stringify({ hooks }),
      ".claude/CLAUDE.md": "USERS-OWN-MEMORY",
    }),
  }),
);
