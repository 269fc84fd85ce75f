import type { Scope } from "../api/actions/action.js";
import type { MachineActionName } from "../api/actions/machine.js";
import type { ActionName, CrewApi, Output, ParsedInput } from "../api/actions.js";
import type { Store } from "./store.js";

/** Whoever holds a token. */
export interface Caller {
  name: string;
  scope: Scope;
  /** The only project that a provenance token reaches, where it is bound to one. */
  project?: string | null;
}

export const OPERATOR: Caller = { name: "operator", scope: "operator", project: null };

/** What one call has to work with. It runs inside one transaction, which a throw undoes. */
export interface Context {
  store: Store;
  caller: Caller;
  now: Date;
  /** The home's token, which the database does not hold. */
  operatorToken?: string;
}

/** Over HTTP an undefined value never arrives, so in process it must not erase a key either. */
export function definedOnly<T>(fields: Record<string, T>): Record<string, T> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}

export type Handlers<Names extends ActionName = Exclude<ActionName, MachineActionName>> = {
  [Name in Names]: (context: Context, input: ParsedInput<Name>) => Output<Name>;
};

/** Handlers that need more than the database. Whoever opens the board supplies them, and they run in no transaction. */
export type MachineHandlers<Names extends ActionName = MachineActionName> = {
  [Name in Names]: (api: CrewApi, input: ParsedInput<Name>) => Promise<Output<Name>>;
};
