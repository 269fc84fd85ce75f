import { z } from "zod";
import { variableName } from "../system/command.js";

/** A path relative to the home, unless it is absolute. */
const file = z.string().min(1);

const temporalSchema = z.strictObject({
  kind: z.literal("temporal"),
  address: z
    .string()
    .regex(/^([\w.-]+|\[[\da-f:]+\]):\d{1,5}$/i, "expected HOST:PORT, such as 127.0.0.1:7233")
    .default("127.0.0.1:7233"),
  namespace: z.string().min(1).max(255).default("default"),
  /** The variable that holds the API key. A key turns TLS on, unless `tls` is false. */
  apiKeyEnv: variableName.optional(),
  tls: z
    .union([
      z.boolean(),
      z
        .strictObject({
          caFile: file.optional(),
          certFile: file.optional(),
          keyFile: file.optional(),
          serverName: z.string().min(1).optional(),
        })
        .refine(({ certFile, keyFile }) => !certFile === !keyFile, "expected both certFile and keyFile, or neither"),
    ])
    .optional(),
});

const NEEDS_TLS =
  'tokens would cross the network in the clear. Give "tls": { "certFile", "keyFile" }, or "tls": "proxy" if a proxy in front provides it';

const listenSchema = z
  .strictObject({
    address: z.union([z.ipv4(), z.ipv6()], "expected an IP address, such as 0.0.0.0").default("0.0.0.0"),
    port: z.int().min(0).max(65_535).default(7421),
    tls: z.union([z.literal("proxy"), z.strictObject({ certFile: file, keyFile: file })]).optional(),
  })
  .refine(({ address, tls }) => tls !== undefined || /^(127\.|::1$)/.test(address), NEEDS_TLS);

export const hostSettings = {
  launcher: z
    .discriminatedUnion("kind", [z.strictObject({ kind: z.literal("local") }), temporalSchema])
    .default({ kind: "local" }),
  /** Holds this machine's clones and their worktrees. Not in the home, which a sandbox hides from agents. */
  clonesFolder: z.string().startsWith("/", "expected an absolute path").optional(),
  /** A second port of the board, for other machines. */
  listen: listenSchema.optional(),
};

export type TemporalSettings = z.output<typeof temporalSchema>;
export type ListenSettings = z.output<typeof listenSchema>;
