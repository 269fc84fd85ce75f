import { once } from "node:events";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { createMcpServer } from "../../server/mcp.js";
import type { CommandContext } from "../context.js";
import { isInteractive } from "../input.js";
import { note } from "../output/output.js";

export async function mcp(context: CommandContext): Promise<void> {
  const server = createMcpServer(await context.api());
  if (isInteractive()) note("This speaks MCP on stdin and stdout, for an assistant to start. See: crew mcp --help");
  await server.connect(new StdioServerTransport());
  // Nothing is left to do once stdin has closed and every open call has its reply.
  await once(process, "beforeExit");
}
