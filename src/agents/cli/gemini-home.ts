import { parseJson, readText } from "../../system/text.js";
import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { z } from "zod";
import { CrewError } from "../../system/errors.js";
import { writeFileAtomic } from "../../system/files.js";
import type { CliCall } from "./adapter.js";
import { shareEntries } from "./private-home.js";

const LOGIN_FILES = ["oauth_creds.json", "google_accounts.json", "gemini-credentials.json", "installation_id", ".env"];
const SYSTEM_POLICIES =
  process.platform === "darwin" ? "/Library/Application Support/GeminiCli/policies" : "/etc/gemini-cli/policies";

const section = z.record(z.string(), z.unknown()).optional();

/** What carries over from the user's settings: how they log in and pay, their models, and their privacy choices. */
const usersSettings = z.object({
  security: z.object({ auth: section }).optional(),
  context: z.object({ fileName: z.unknown().optional() }).optional(),
  billing: section,
  model: section,
  modelConfigs: section,
  privacy: section,
  telemetry: section,
});

/** The settings with which a project runs commands of its own. */
const projectSettings = z.object({
  hooksConfig: z.object({ enabled: z.boolean().optional() }).optional(),
  tools: z.object({ discoveryCommand: z.string().optional() }).optional(),
  mcp: z.object({ serverCommand: z.string().optional() }).optional(),
});

/**
 * Gemini CLI takes no settings as arguments, so each task gets a home of its own with the user's login and none of
 * their extensions, skills or servers. Its conversations are kept there too.
 */
export function prepareGeminiHome({ request, program, toolServer }: CliCall): string {
  const usersHome = program.env.GEMINI_CLI_HOME ?? homedir();
  const home = join(request.stateDir, "gemini");
  shareEntries(usersHome, home, [".env"]);
  shareEntries(join(usersHome, ".gemini"), join(home, ".gemini"), LOGIN_FILES);
  const settings = {
    ...readSettings(usersHome, usersSettings),
    general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
    // A project's .env holds the product's keys, which must not become the agent's.
    advanced: { ignoreLocalEnv: true },
    skills: { enabled: false },
    experimental: { enableAgents: false },
    hooksConfig: { enabled: request.ownTools === "all" },
    mcpServers: toolServer ? { [toolServer.name]: { type: "http", url: toolServer.url } } : {},
  };
  writeFileAtomic(join(home, ".gemini", "settings.json"), JSON.stringify(settings));
  return home;
}

/** Throws if something here outranks what Crew sets, so that a role with no shell could still run commands. */
export function assertRestrictable(cwd: string): void {
  const refuse = (why: string) => {
    throw new CrewError(`Gemini CLI cannot be kept from writing: ${why}. Give this role another provider.`);
  };
  if (existsSync(SYSTEM_POLICIES) && readdirSync(SYSTEM_POLICIES).some((name) => name.endsWith(".toml"))) {
    refuse(`it ignores Crew's policy where ${SYSTEM_POLICIES} holds others`);
  }
  const { hooksConfig, tools, mcp } = readSettings(cwd, projectSettings) ?? {};
  const setting =
    (hooksConfig?.enabled && "hooksConfig.enabled") ||
    (tools?.discoveryCommand && "tools.discoveryCommand") ||
    (mcp?.serverCommand && "mcp.serverCommand");
  if (setting) refuse(`the project's .gemini/settings.json sets ${setting}, which runs commands`);
}

function readSettings<T>(folder: string, schema: z.ZodType<T>): T | undefined {
  const path = join(folder, ".gemini", "settings.json");
  if (!existsSync(path)) return undefined;
  const withoutComments = readText(path).replace(/("(?:\\.|[^"\\])*")|\/\/.*|\/\*[\s\S]*?\*\//g, "$1");
  const parsed = schema.safeParse(parseJson(withoutComments));
  if (!parsed.success) throw new CrewError(`${path} does not hold valid Gemini CLI settings. Correct or remove it.`);
  return parsed.data;
}
