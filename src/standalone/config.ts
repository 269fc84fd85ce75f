import { z } from "zod";
import { parseSettings } from "../settings/load.js";
import { providerId, providerSchema } from "../settings/providers.js";
import { DEFAULT_MAX_ATTEMPTS, modelName, type Settings } from "../settings/schema.js";
import { specSettings } from "../settings/spec.js";
import { programSchema } from "../system/command.js";
import { CrewError, describeIssues } from "../system/errors.js";

export const RUNTIME_API_VERSION = 1;

const DEFAULT_MAX_TURNS = 24;

const agent = z.strictObject({
  provider: providerId,
  model: modelName.optional(),
  maxTurns: z.int().positive().default(DEFAULT_MAX_TURNS),
});

const configSchema = z
  .strictObject({
    schemaVersion: z.literal(1),
    enabled: z
      .boolean()
      .describe("False refuses new runs. A run that has begun keeps the configuration it began with."),
    providers: z.array(providerSchema),
    agents: z.strictObject({ architect: agent, developer: agent, reviewer: agent }),
    limits: z
      .strictObject({
        maxAttempts: z.int().positive().default(DEFAULT_MAX_ATTEMPTS).describe("Developer visits per run or resume."),
        timeoutMs: z
          .int()
          .positive()
          .optional()
          .describe("The deadline of each run or resume, and of each agent call."),
        maxTokens: z.int().positive().optional().describe("For the whole run, resumes included."),
        maxCostUsd: z.number().positive().optional().describe("For the whole run, resumes included."),
      })
      .prefault({}),
    verification: z.array(
      z.strictObject({ repositoryId: providerId, ...programSchema.shape, args: z.array(z.string()) }),
    ),
    ...specSettings,
  })
  .meta({ title: "The configuration of a standalone Crew run" });

export type RuntimeConfig = z.input<typeof configSchema>;
export type ValidRuntimeConfig = z.output<typeof configSchema>;

/** Checks a configuration, and fills in its defaults. `registered` names the providers that a program adds in code. */
export function validateRuntimeConfig(value: unknown, registered: readonly string[] = []): ValidRuntimeConfig {
  const fail = (problem: string) => new CrewError(`The configuration is not valid: ${problem}. See docs/spec.md.`);
  const parsed = configSchema.safeParse(value);
  if (!parsed.success) throw fail(describeIssues(parsed.error));
  const ids = parsed.data.providers.map(({ id }) => id);
  const repeated = ids.find((id, index) => ids.indexOf(id) !== index);
  if (repeated) throw fail(`two providers have the id "${repeated}"`);
  for (const [role, { provider }] of Object.entries(parsed.data.agents)) {
    if (ids.includes(provider) || registered.includes(provider)) continue;
    throw fail(`agents.${role} names the provider "${provider}", which is not under providers`);
  }
  return parsed.data;
}

/** The configuration as the engine takes it. */
export function settingsOf(config: ValidRuntimeConfig, registered: readonly string[]): Settings {
  const { providers, agents, limits, review, architect, approvalBeforeArchive } = config;
  // Without a default, the roles that this workflow never calls would count the first provider as in use.
  const cast = { default: { provider: agents.developer.provider }, ...agents };
  const settings = { providers, agents: cast, limits, review, architect, approvalBeforeArchive };
  return parseSettings(settings, "The configuration", registered);
}

/** What `schemas/agent-runtime.schema.json` holds. */
export function runtimeConfigJsonSchema(): Record<string, unknown> {
  return z.toJSONSchema(configSchema, { io: "input", target: "draft-7" });
}
