import { ROLES, type Role, type Settings } from "./schema.js";

/** High enough for a real build, which easily takes a hundred tool calls. */
const DEFAULT_MAX_TURNS = 200;

export interface ProviderChoice {
  provider: string;
  model: string | undefined;
  maxTurns: number;
}

/** Who plays a role, in order of preference: its provider, then its fallback. Empty when there is no provider. */
export function providerChoices({ agents, providers }: Settings, role: Role): ProviderChoice[] {
  const { default: general = {}, [role]: own = {} } = agents;
  const usual = general.provider ?? providers[0]?.id;
  const provider = own.provider ?? usual;
  if (provider === undefined) return [];
  const maxTurns = own.maxTurns ?? general.maxTurns ?? DEFAULT_MAX_TURNS;
  // A model's name means something only to the provider that it was chosen for.
  const first = { provider, model: own.model ?? (provider === usual ? general.model : undefined), maxTurns };
  const fallback = own.fallback ?? general.fallback;
  if (!fallback || fallback.provider === provider) return [first];
  return [first, { provider: fallback.provider, model: fallback.model, maxTurns }];
}

/** The providers that some role would call. */
export function providersInUse(settings: Settings): string[] {
  return [...new Set(ROLES.flatMap((role) => providerChoices(settings, role).map(({ provider }) => provider)))];
}
