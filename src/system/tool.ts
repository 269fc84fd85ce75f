import { z } from "zod";
import { describeIssues } from "./errors.js";

/** A tool that Crew provides to an agent: over MCP to a CLI, and as a function to a model behind an endpoint. */
export interface Tool {
  name: string;
  description: string;
  /** JSON Schema of an object. */
  inputSchema: Record<string, unknown>;
  /** Validates its own input. A mistake by the model is a reply with `isError`, not an exception. */
  call(input: unknown): Promise<ToolReply>;
}

export interface ToolReply {
  text: string;
  /** Paths of PNG files to show to the model. */
  images?: string[];
  isError?: boolean;
}

/** A tool whose input is described and validated by `shape`. */
export function defineTool<Shape extends z.ZodRawShape>(
  name: string,
  description: string,
  shape: Shape,
  act: (input: z.output<z.ZodObject<Shape>>) => Promise<ToolReply>,
): Tool {
  const schema = z.object(shape);
  const { $schema: _dialect, ...inputSchema } = z.toJSONSchema(schema, { io: "input" });
  return {
    name,
    description,
    inputSchema,
    async call(input) {
      // Many models send null for an argument that they mean to leave out.
      const given = Object.entries(input ?? {}).filter(([, value]) => value !== null);
      const parsed = schema.safeParse(Object.fromEntries(given));
      return parsed.success
        ? act(parsed.data)
        : { text: `Invalid input: ${describeIssues(parsed.error)}`, isError: true };
    },
  };
}
