import { resolve } from "node:path";
import { z } from "zod";
import { kebabName } from "../../api/facts.js";
import { bullets } from "../../step-kit/prompt.js";
import { isInside } from "../../system/files.js";
import type { SpecScope } from "../../task/scope.js";
import type { OpenSpec } from "./openspec.js";

const text = z.string().trim().min(1);

const designSchema = z.object({
  proposal: text.describe("Markdown: why the change is needed, what changes for its user, and what is left out."),
  design: text.describe("Markdown: the approach, the files and symbols to change, the edge cases and the tests."),
  tasks: z.array(text).min(1).max(100).describe("The developer's steps, in order, one line each."),
  specs: z
    .array(
      z.object({
        name: kebabName.describe("The folder under openspec/specs/."),
        content: text.describe("The whole document as it should read afterwards, unchanged requirements included."),
      }),
    )
    .min(1)
    .max(50),
  confidence: z.enum(["high", "medium", "low"]),
  assumptions: z.array(text).default([]).describe("What the design rests on that you could not confirm."),
  question: z.string().trim().max(10_000).optional().describe("With low confidence: the one thing to ask the owner."),
  checks: z
    .array(
      z.object({
        repositoryId: z.string(),
        command: text.describe("A program. No shell reads it."),
        args: z.array(z.string()),
        cwd: text.optional().describe("A folder inside the repository."),
      }),
    )
    .max(20)
    .default([])
    .describe("Only for repositories that have no check."),
});

export type DesignReply = z.output<typeof designSchema>;

/** What the architect must return, held to the frozen scope. */
export function designReplySchema({ repositories }: SpecScope): z.ZodType<DesignReply> {
  return designSchema.superRefine(({ specs, confidence, question, checks }, issues) => {
    const refuse = (message: string, ...path: (string | number)[]) =>
      issues.addIssue({ code: "custom", message, path });
    for (const [index, { name }] of specs.entries()) {
      if (specs.findIndex((other) => other.name === name) < index) refuse(`${name} appears twice`, "specs", index);
    }
    if (confidence === "low" && !question) refuse("low confidence needs its one question", "question");
    for (const [index, { repositoryId, cwd = "." }] of checks.entries()) {
      const root = repositories.find(({ id }) => id === repositoryId)?.path;
      if (!root)
        refuse(`expected one of ${repositories.map(({ id }) => id).join(", ")}`, "checks", index, "repositoryId");
      else if (!isInside(root, resolve(root, cwd))) refuse("must be inside the repository", "checks", index, "cwd");
    }
  });
}

/** Writes the change's documents in place of any earlier ones. `assumed` is a doubtful design that goes ahead. */
export function writeDesign(openspec: OpenSpec, reply: DesignReply, assumed: boolean): void {
  const { confidence, assumptions, question } = reply;
  const stated = assumed ? { confidence: "medium", assumed, reportedConfidence: confidence } : { confidence };
  const tasks = reply.tasks.map((task) => `[ ] ${task.replace(/\s+/g, " ").replace(/^([-*] )?\[[ xX]\] /, "")}`);
  const files = new Map([
    [`${openspec.folder}/proposal.md`, reply.proposal],
    [`${openspec.folder}/design.md`, reply.design],
    [`${openspec.folder}/tasks.md`, `# Tasks\n\n${bullets(tasks)}`],
    [`${openspec.folder}/design-confidence.json`, JSON.stringify({ ...stated, assumptions, question }, null, 2)],
    ...reply.specs.map(({ name, content }): [string, string] => [openspec.intendedSpec(name), content]),
  ]);
  for (const path of Object.keys(openspec.documents())) if (!files.has(path)) openspec.remove(path);
  for (const [path, content] of files) openspec.write(path, `${content}\n`);
}
