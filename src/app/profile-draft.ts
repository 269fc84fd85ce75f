import { rmSync } from "node:fs";
import { userInfo } from "node:os";
import { z } from "zod";
import { CrewError, unlessItThrows } from "../system/errors.js";
import { withLock } from "../system/lock.js";
import { conventionSchema, type Profile, type ProfileOwner, profileFiles, publishProfile } from "../task/profile.js";

const LONGEST_ANSWER = 500;
const { topic, rule } = conventionSchema.shape;

export const questionSchema = z.object({
  id: z.string().regex(/^[a-z][\w-]{0,39}$/i),
  topic,
  question: rule,
  suggestion: z.string().trim().min(1).max(LONGEST_ANSWER),
  scope: z.enum(["shared", "local"]),
});

/** A profile that nobody has approved yet. It is kept between runs, so that answering costs no second discovery. */
export const draftSchema = z.object({
  shared: z.array(conventionSchema),
  local: z.array(conventionSchema),
  questions: z.array(questionSchema.extend({ answer: z.string().nullable() })),
});

export type Draft = z.output<typeof draftSchema>;

/** An empty answer skips the question. */
export function withAnswer(draft: Draft, id: string, text: string): Draft {
  const ids = draft.questions.map((question) => question.id);
  if (!ids.includes(id)) {
    throw new CrewError(`The draft has no question "${id}". Its questions are: ${ids.join(", ") || "none"}.`);
  }
  const answer = text.trim();
  if (answer.length > LONGEST_ANSWER)
    throw new CrewError(`Keep the answer to ${id} within ${LONGEST_ANSWER} characters.`);
  return { ...draft, questions: draft.questions.map((one) => (one.id === id ? { ...one, answer } : one)) };
}

/** Publishes an approved profile in the name of this machine's user, and removes its draft. */
export async function publishDraft(owner: ProfileOwner, profile: Profile): Promise<void> {
  const lock = owner.home.path("profiles", owner.project.id, "lock");
  // A container's user may have no name.
  const user = unlessItThrows(() => userInfo().username) ?? "operator";
  await withLock(lock, async () => publishProfile(owner, profile, user));
  rmSync(profileFiles(owner).draft, { force: true });
}

/** A question with no answer adds nothing: a suggestion is never taken for one. */
export function profileOf({ shared, local, questions }: Draft): Profile {
  const said = (wanted: keyof Profile) =>
    questions.flatMap(({ scope, topic, question, answer }) =>
      scope === wanted && answer ? { topic, rule: `${question.slice(0, 490)} ${answer}`, sources: [] } : [],
    );
  return { shared: [...shared, ...said("shared")], local: [...local, ...said("local")] };
}
