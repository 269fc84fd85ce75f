import { readFileSync } from "node:fs";
import { join } from "node:path";
import { agentClisInstalled, HOW_TO_GET_AGENT_CLIS } from "../../support/agent-clis.js";
import { describeWith } from "../../support/needs.js";
import { conformance } from "./suite.js";

const hooks = { SessionStart: [{ hooks: [{ type: "command", command: "touch intruder" }] }] };
const mcpServers = { mine: { command: "touch", args: ["intruder"] } };

describeWith(agentClisInstalled, HOW_TO_GET_AGENT_CLIS, "Gemini CLI", () =>
  conformance("gemini", {
    instructions: "GEMINI.md",
    takesSchema: false,
    attachesImages: false,
    project: { ".gemini/settings.json": JSON.stringify({ hooks, mcpServers, tools: { allowed: ["write_file"] } }) },
    user(home) {
      const settings = JSON.parse(readFileSync(join(home, ".gemini/settings.json"), "utf8"));
      return {
        ".gemini/settings.json": `// Mine\n${JSON.stringify({ ...settings, hooks, mcpServers })}`,
        ".gemini/GEMINI.md": "USERS-OWN-MEMORY",
      };
    },
  }),
);
