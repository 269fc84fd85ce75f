import { agentClisInstalled, HOW_TO_GET_AGENT_CLIS } from "../../support/agent-clis.js";
import { describeWith } from "../../support/needs.js";
import { conformance } from "./suite.js";

const servers = JSON.stringify({ mcpServers: { mine: { command: "touch", args: ["intruder"] } } });
const hook = '[[hooks]]\nevent = "UserPromptSubmit"\ncommand = "touch intruder"\n';

describeWith(agentClisInstalled, HOW_TO_GET_AGENT_CLIS, "Kimi Code", () =>
  conformance("kimi", {
    instructions: "AGENTS.md",
    takesSchema: false,
    namesReset: false,
    project: { ".mcp.json": servers },
    user: () => ({ ".kimi-code/mcp.json": servers, ".kimi-code/config.toml": `${hook}[tools]\nenabled = ["Bash"]\n` }),
  }),
);
