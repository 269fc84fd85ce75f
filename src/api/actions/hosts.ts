import { z } from "zod";
import { declineSchema, queueName } from "../host.js";
import { sessionSchema } from "../session.js";
import { id, slug } from "../task.js";
import type { Action } from "./action.js";

/** The most of a file that travels in one call. */
export const EVIDENCE_CHUNK_BYTES = 4 << 20;
export const LARGEST_EVIDENCE_BYTES = 64 << 20;

const lock = { session_id: id, name: z.string().min(1).max(200) };

const evidencePath = z
  .string()
  .max(1000)
  .refine(
    (path) => path !== "transcript.jsonl" && !/(^|\/)\.{0,2}(\/|$)|\0/.test(path),
    "expected a file inside the task's evidence folder, other than its transcript",
  );

export const hostActions = {
  reporthost: {
    summary: "Show that the caller's host takes runs, or that it is leaving. Refused while its token serves another.",
    scopes: ["worker"],
    effect: "bookkeeping",
    input: z.strictObject({
      /** Tells one machine and home from another. */
      instance: z.string().min(1).max(200),
      queue: queueName,
      slots: z.int().min(1).max(1000),
      version: z.string().max(100),
      leaving: z.boolean().default(false),
    }),
    output: z.object({ name: z.string() }),
  },
  declinerun: {
    summary: "Say why the caller's host cannot take a task. For `seconds`, its runs go to other hosts.",
    scopes: ["worker"],
    effect: "write",
    input: z.strictObject({ ...declineSchema.omit({ until: true }).shape, seconds: z.int().min(1).max(3600) }),
    output: z.object({}),
  },
  getsession: {
    summary: "Read one session.",
    scopes: ["worker"],
    effect: "read",
    input: z.strictObject({ session_id: id }),
    output: z.object({ session: sessionSchema }),
  },
  takelock: {
    summary:
      "Queue a running session for one of its project's locks. Neighbours of one `group` hold it together. A holder's `memo` is kept for the next.",
    scopes: ["worker"],
    effect: "bookkeeping",
    input: z.strictObject({ ...lock, group: z.string().min(1).max(255).optional(), memo: z.unknown().optional() }),
    output: z.object({ held: z.boolean(), memo: z.unknown().default(null) }),
  },
  releaselock: {
    summary: "Give up a lock, or a place in its queue. The end of the session does so too.",
    scopes: ["worker"],
    effect: "bookkeeping",
    input: z.strictObject(lock),
    output: z.object({}),
  },
} satisfies Record<string, Action>;

/** What a host needs of the board's machine. All but the first are refused unless the session is running. */
export const hostMachineActions = {
  getcatalog: {
    summary:
      "Read the workflows, identities and personas of the board's machine in full, and the approvals of a project's profile.",
    scopes: ["worker"],
    effect: "read",
    input: z.strictObject({ project: slug.optional() }),
    output: z.object({ catalog: z.record(z.string(), z.unknown()), approvals: z.string().nullable() }),
  },
  appendtranscript: {
    summary: "Add to a running session's transcript. `first` is how many entries the caller has sent before.",
    scopes: ["worker"],
    effect: "bookkeeping",
    input: z.strictObject({
      session_id: id,
      first: z.int().nonnegative(),
      entries: z.array(z.record(z.string(), z.unknown())).max(1000),
    }),
    output: z.object({}),
  },
  indexevidence: {
    summary: "List the evidence of a running session's task, each file with its SHA-256.",
    scopes: ["worker"],
    effect: "read",
    input: z.strictObject({ session_id: id }),
    output: z.object({ folder: z.string(), files: z.array(z.object({ path: evidencePath, sha256: z.string() })) }),
  },
  readevidence: {
    summary: "Read up to 4 MiB of a file of a running session's task, in base64.",
    scopes: ["worker"],
    effect: "read",
    input: z.strictObject({ session_id: id, path: evidencePath, offset: z.int().nonnegative() }),
    output: z.object({ content: z.string(), more: z.boolean() }),
  },
  putevidence: {
    summary: "Write part of such a file, which appears whole once `more` is false. Null `content` removes it.",
    scopes: ["worker"],
    effect: "bookkeeping",
    input: z.strictObject({
      session_id: id,
      path: evidencePath,
      offset: z.int().min(0).max(LARGEST_EVIDENCE_BYTES).default(0),
      content: z.string().nullable(),
      more: z.boolean().default(false),
    }),
    output: z.object({}),
  },
} satisfies Record<string, Action>;
