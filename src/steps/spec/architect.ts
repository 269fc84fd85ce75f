import { join } from "node:path";
import { eventsNamed } from "../../api/events.js";
import { factOf } from "../../api/facts.js";
import { askForValue, followUp, resumable } from "../../step-kit/asking.js";
import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { bullets, joinSections, section, whatWentWrong } from "../../step-kit/prompt.js";
import { taskDigest } from "../../step-kit/receipts.js";
import { writeFileAtomic } from "../../system/files.js";
import { listSome, plural, shortId } from "../../system/text.js";
import { earlierAttempts, keepFacts, recall } from "../../task/history.js";
import { briefArchitect, describeAnswers, uncheckedRepositories } from "./architect-briefing.js";
import { describePlan } from "./briefing.js";
import { keepDocuments, type SpecContext, specStep } from "./context.js";
import { type DesignReply, designReplySchema, writeDesign } from "./design.js";
import { type Design, designKey } from "./gates.js";
import { differing, mainSpec } from "./openspec.js";
import { inWorkspace } from "./workspace.js";

const INVESTIGATE = section(
  "Investigate once more",
  "Your confidence is low. Before the owner is asked, look for the answer: in the code and its callers, the tests, " +
    "the docs and the existing specifications. Then send the whole design again. Raise your confidence only on " +
    "evidence that you name in the design. If only the owner can know, keep it low, with your one question and the " +
    "assumptions on which you would go ahead.",
);

/** Designs the change without touching it. Crew writes the documents, and freezes them. */
export const architect = specStep(async (spec) => {
  const unanswered = unansweredQuestion(spec.context);
  if (unanswered) return unanswered;
  let reply: DesignReply | undefined;
  const outcome = await spec.workspace.reading(async () => {
    const asked = await askForDesign(spec);
    if (asked.kind !== "replied") return asked;
    reply = asked.value;
    return { kind: "completed", notes: "" };
  });
  return outcome.kind === "completed" && reply ? adopt(spec, reply) : outcome;
});

async function askForDesign(spec: SpecContext) {
  const { context, workspace } = spec;
  const attempts = earlierAttempts(context);
  const answered = attempts.some(({ answer }) => answer);
  const answers = describeAnswers(context);
  const conversation = resumable(context, answered ? attempts : []);
  const call = {
    ...inWorkspace(workspace, "read"),
    prompt: briefArchitect(spec),
    resume: conversation && {
      conversation,
      prompt: joinSections(answers, ...whatWentWrong(context), "Send the whole design again, as before."),
    },
  };
  const schema = designReplySchema(workspace.scope);
  const first = await askForValue(context, call, schema);
  if (first.kind !== "replied" || first.value.confidence !== "low" || answered) return first;
  return askForValue(context, followUp(call, { ...first, report: JSON.stringify(first.value) }, INVESTIGATE), schema);
}

async function adopt(spec: SpecContext, given: DesignReply): Promise<Outcome> {
  const { context, openspec, workspace } = spec;
  const doubtful = given.confidence === "low";
  const assumed = doubtful && context.settings.architect.onLowConfidence === "proceed";
  saveAlteredDocuments(spec);
  await mergeTargetIfEmpty(spec);
  writeDesign(openspec, given, assumed);
  const kept = await keepDocuments(spec, `Design ${openspec.change}`);
  // Taken after the commit, since a hook may format the files.
  const documents = openspec.documents();
  keepFacts(context, { documents });
  if (kept.kind !== "current") return kept;
  if (
    workspace.worktree &&
    !(await workspace.worktree.change()).paths.some((path) => path.includes(`${openspec.folder}/`))
  ) {
    const fix = "Stop ignoring it on the target branch.";
    return { kind: "parked", reason: `Git ignores ${openspec.folder}, so it would never land. ${fix}` };
  }

  const assumptions = given.assumptions.length > 0 ? `Assumptions:\n\n${bullets(given.assumptions)}` : "";
  if (doubtful && !assumed) {
    // A host's worktree is gone by the time that a person reads this.
    const draft =
      workspace.worktree && context.settings.launcher.kind !== "local"
        ? `See the draft with: crew diff ${shortId(context.task.id)}`
        : `The draft is in ${join(openspec.root, openspec.folder)}.`;
    const notes = joinSections(given.question ?? "", draft, assumptions);
    return { kind: "asking", request: { kind: "question", message: given.question ?? "" }, notes };
  }
  const specs = given.specs.map(({ name }) => name);
  const design: Design = {
    session: context.sessionId,
    documents,
    replaces: openspec.fingerprints(specs.map(mainSpec)),
    proposedChecks: given.checks
      .filter(({ repositoryId }) => uncheckedRepositories(spec).includes(repositoryId))
      .map(({ repositoryId, ...command }) => ({ repositoryId, command })),
  };
  const confidence = assumed
    ? "Confidence is low, and it goes on with its assumptions"
    : `Confidence is ${given.confidence}`;
  const summary = `${plural(given.tasks.length, "task")} for ${listSome(specs)}. ${confidence}.`;
  context.record.receipt({ ...designKey(context, design), outcome: "passed", summary, detail: design });
  const proposed = design.proposedChecks.length > 0 ? `Proposed checks:\n\n${describePlan(design.proposedChecks)}` : "";
  return { kind: "completed", notes: joinSections(summary, given.proposal, assumptions, proposed).trim() };
}

/**
 * An earlier attempt may have committed nothing because git ignores the documents. The person's fix to `.gitignore` is
 * then on the target, so it is merged in. An empty branch cannot conflict.
 */
async function mergeTargetIfEmpty({ context, workspace: { worktree } }: SpecContext): Promise<void> {
  if (!worktree || earlierAttempts(context).length === 0) return;
  if ((await worktree.change()).paths.length === 0) await worktree.mergeTarget();
}

/** A task that is queued again with no answer and nothing new would only pay for the same question twice. */
function unansweredQuestion(context: StepContext): Outcome | undefined {
  const last = earlierAttempts(context).at(-1);
  if (!last?.request || last.answer || factOf(last, "task_text") !== taskDigest(context.task)) return undefined;
  const since = context.events.filter(({ created_at }) => created_at > last.started_at);
  if (eventsNamed(since, "invalidated", "advice").length > 0) return;
  keepFacts(context, { task_text: taskDigest(context.task) });
  return {
    kind: "asking",
    request: { kind: "question", message: last.request.message },
    notes: last.notes ?? undefined,
  };
}

/** An edit to the documents may be a person's, and the new design is about to overwrite it. */
function saveAlteredDocuments({ context, openspec }: SpecContext): void {
  const now = openspec.documents();
  const written = recall(context, "documents") ?? {};
  const altered = differing(written, now).filter((path) => path in now);
  const folder = join(context.evidenceDir, "replaced", context.sessionId);
  for (const path of altered) writeFileAtomic(join(folder, path), openspec.read(path) ?? "");
  if (altered.length > 0) context.record.remark(`The edited ${listSome(altered)} was saved in ${folder}.`);
}
