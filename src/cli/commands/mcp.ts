import { once } from "node:events";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { findProject, findTaskId } from "../../app/queries.js";
import { createMcpServer } from "../../server/mcp.js";
import type { CommandContext } from "../context.js";
import { isInteractive } from "../input.js";
import { note } from "../output/output.js";

export async function mcp(context: CommandContext): Promise<void> {
  const api = await context.api();
  const server = createMcpServer(api, {
    taskId: (prefix) => findTaskId(api, prefix),
    projectId: async (given) => (await findProject(api, given, 'in "project"')).id,
  });
  if (isInteractive()) note("This speaks MCP on stdin and stdout, for an assistant to start. See: crew mcp --help");
  await server.connect(new StdioServerTransport());
  // Nothing is left to do once stdin has closed and every call in hand has its reply.
  await once(process, "beforeExit");
}
