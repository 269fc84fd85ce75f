import type { z } from "zod";
import { hostActions } from "./actions/hosts.js";
import { machineActions } from "./actions/machine.js";
import { projectActions } from "./actions/projects.js";
import { sessionActions } from "./actions/sessions.js";
import { stateActions } from "./actions/state.js";
import { taskActions } from "./actions/tasks.js";
import { tokenActions } from "./actions/tokens.js";
import { webActions } from "./actions/web.js";

/** The Crew API. The routes, the client, the CLI's action commands and the reference page all come from this. */
export const actions = {
  ...taskActions,
  ...sessionActions,
  ...projectActions,
  ...stateActions,
  ...tokenActions,
  ...hostActions,
  ...webActions,
  ...machineActions,
};

export type ActionName = keyof typeof actions;
/** What a caller sends. */
export type Input<Name extends ActionName> = z.input<(typeof actions)[Name]["input"]>;
/** The input once it is validated and its defaults are filled in. */
export type ParsedInput<Name extends ActionName> = z.output<(typeof actions)[Name]["input"]>;
export type Output<Name extends ActionName> = z.output<(typeof actions)[Name]["output"]>;

export function isActionName(name: string): name is ActionName {
  return Object.hasOwn(actions, name);
}

/** A board, in this process or across a network. */
export interface CrewApi {
  /** Performs an action. Every refusal and failure is an `ApiError`. */
  call<Name extends ActionName>(name: Name, input: Input<Name>): Promise<Output<Name>>;
  /** The same for input that nobody has typed yet, such as a request's body. */
  send(name: ActionName, input: unknown): Promise<object>;
  /** Calls `onChange` soon after any process has made a `write`. Returns a function that stops watching. */
  watch(onChange: () => void): () => void;
  close(): Promise<void>;
}
