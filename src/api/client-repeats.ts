import { randomUUID } from "node:crypto";
import { type ActionName, actions, type ParsedInput } from "./actions.js";

const withId = <T extends { id?: string }>(input: T): T => ({ ...input, id: input.id ?? randomUUID() });
const unchanged = <T>(input: T): T => input;

/** The writes that the board performs once however often they arrive, and what each needs for that. */
const REPEATABLE: { [Name in ActionName]?: (input: ParsedInput<Name>) => ParsedInput<Name> } = {
  createtask: withId,
  claimtask: withId,
  logevent: withId,
  finishsession: (input) => ({ ...input, claim: input.claim && withId(input.claim) }),
  heartbeat: unchanged,
  acknowledge_poll: unchanged,
  reporthost: unchanged,
  declinerun: unchanged,
  takelock: unchanged,
  releaselock: unchanged,
  appendtranscript: unchanged,
};

/** The input in a form that is safe to send twice, or undefined if the action has none. */
export function repeatableInput<Name extends ActionName>(
  name: Name,
  input: ParsedInput<Name>,
): ParsedInput<Name> | undefined {
  return actions[name].effect === "read" ? input : REPEATABLE[name]?.(input);
}
