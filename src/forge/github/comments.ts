import { z } from "zod";
import { digest } from "../../system/digest.js";
import { clipMiddle, normalizeLines } from "../../system/text.js";
import type { Discussion, Remark } from "../forge.js";
import type { Client } from "./client.js";

/** GitHub takes 65,536 characters. */
export const LONGEST_BODY = 60_000;
const EXCERPT_LINES = 8;

/** Crew writes under a person's name, so its own comments are known by how they end. */
const OWN = /<!-- crew:[0-9a-f]+ -->\s*$/;
const CODE_OR_COMMENT = /^ {0,3}(`{3,})[^`\n]*\n[\s\S]*?\n {0,3}\1|`[^`\n]+`|(<!--[\s\S]*?(?:-->|(?![\s\S])))/gm;
const INVISIBLE = /[\u200B\u202A-\u202E\u2060-\u2069\uFEFF\u{E0000}-\u{E007F}]/gu;

const written = z.object({
  id: z.number(),
  user: z.object({ login: z.string() }).nullable(),
  body: z.string().nullish(),
});
const reviewSchema = written.extend({ state: z.string() });
const line = z.number().nullish();
const lineCommentSchema = written.extend({
  pull_request_review_id: z.number().nullable(),
  path: z.string(),
  diff_hunk: z.string(),
  ...{ line, start_line: line, original_line: line, original_start_line: line },
});

/** Removes what GitHub does not display, since the person who approved the text has not read that. */
export function visibleText(markdown: string): string {
  return normalizeLines(markdown)
    .replace(CODE_OR_COMMENT, (match, _fence, comment) => (comment ? "" : match))
    .replace(INVISIBLE, "")
    .trim();
}

export async function say(client: Client, issue_number: number, key: string, text: string): Promise<void> {
  const mark = `<!-- crew:${digest(key).slice(0, 16)} -->`;
  const comments = await listComments(client, issue_number);
  if (comments.some(({ body }) => body?.trimEnd().endsWith(mark))) return;
  const body = `${clipMiddle(text, LONGEST_BODY)}\n\n${mark}`;
  await client.send("POST /issues/{issue_number}/comments", { issue_number, body });
}

/** The comments in the conversation of an issue or a pull request. */
export async function conversation(client: Client, issue_number: number): Promise<Remark[]> {
  const remarks: Remark[] = [];
  for (const comment of await listComments(client, issue_number))
    remarks.push(...(await remarkOf(client, "comment", comment)));
  return remarks;
}

export async function discussion(client: Client, pull_number: number): Promise<Discussion> {
  // Comments first: the review that each belongs to is then sure to be in the list that follows.
  const onLines = await client.list("GET /pulls/{pull_number}/comments", { pull_number }, lineCommentSchema);
  const reviews = await client.list("GET /pulls/{pull_number}/reviews", { pull_number }, reviewSchema);
  const remarks: Remark[] = [];
  const objectors = new Set<string>();
  for (const review of reviews) {
    const { state, user } = review;
    if (!user || !(await client.mayWrite(user.login))) continue;
    if (state === "CHANGES_REQUESTED") objectors.add(user.login);
    if (state === "APPROVED" || state === "DISMISSED") objectors.delete(user.login);
    if (state === "CHANGES_REQUESTED" || state === "COMMENTED")
      remarks.push(...(await remarkOf(client, "review", review)));
  }
  const withdrawn = reviews.filter(({ state }) => state === "PENDING" || state === "DISMISSED").map(({ id }) => id);
  for (const comment of onLines) {
    if (withdrawn.includes(comment.pull_request_review_id ?? 0)) continue;
    for (const remark of await remarkOf(client, "line", comment)) remarks.push({ ...remark, place: placeOf(comment) });
  }
  return { remarks: [...remarks, ...(await conversation(client, pull_number))], objectors: [...objectors] };
}

function listComments(client: Client, issue_number: number) {
  return client.list("GET /issues/{issue_number}/comments", { issue_number }, written);
}

async function remarkOf(client: Client, kind: string, { id, user, body }: z.output<typeof written>): Promise<Remark[]> {
  const text = body && !OWN.test(body) ? visibleText(body) : "";
  return text && user && (await client.mayWrite(user.login)) ? [{ id: `${kind}-${id}`, author: user.login, text }] : [];
}

/** A comment whose lines have changed since has only its original ones, and one on a whole file has none. */
function placeOf(comment: z.output<typeof lineCommentSchema>): Remark["place"] {
  const [from, to] = comment.line
    ? [comment.start_line, comment.line]
    : [comment.original_start_line, comment.original_line];
  const lines = to ? `:${from && from !== to ? `${from}-` : ""}${to}` : "";
  return { where: comment.path + lines, excerpt: comment.diff_hunk.split("\n").slice(-EXCERPT_LINES).join("\n") };
}
