import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { ADAPTERS } from "../../agents/registry.js";
import type { CliProvider, EndpointProvider, Provider } from "../../settings/providers.js";
import { providersInUse } from "../../settings/schema.js";
import { childEnvironment, type Environment } from "../../system/environment.js";
import { messageOf } from "../../system/errors.js";
import type { Setup } from "../../task/crew.js";
import { runTool } from "../run-tool.js";
import { checking, explained, type Finding, fail, ok, warn } from "./finding.js";
import { isOlder } from "./machine.js";

/** How to see a CLI's login without calling a model: a command of its own, or else the files that it keeps. */
const LOGINS: Record<CliProvider["cli"], { ask: string[] } | { files(env: Environment): string[] }> = {
  claude: { ask: ["auth", "status"] },
  codex: { ask: ["login", "status"] },
  gemini: {
    files: (env) =>
      ["oauth_creds.json", "gemini-credentials.json", "google_accounts.json", ".env"].map((name) =>
        join(env.GEMINI_CLI_HOME ?? homedir(), ".gemini", name),
      ),
  },
  kimi: { files: (env) => [join(env.KIMI_CODE_HOME ?? join(homedir(), ".kimi-code"), "credentials")] },
};

export async function checkProviders(setup: Setup): Promise<Finding[]> {
  const used = setup.settings.providers.filter(({ id }) => providersInUse(setup.settings).includes(id));
  if (used.length === 0) {
    const fix = "Install Claude Code, Codex, Gemini CLI or Kimi Code, or add a provider to crew.json.";
    return [fail("provider", `No agent CLI is on PATH (${process.env.PATH}), and crew.json names no provider.`, fix)];
  }
  const found = used.map((provider) => checking(`provider ${provider.id}`, () => checkProvider(setup, provider)));
  return (await Promise.all(found)).flat();
}

async function checkProvider({ executors }: Setup, provider: Provider): Promise<Finding[]> {
  const check = `provider ${provider.id}`;
  const missing = executors.get(provider.id)?.unavailable?.();
  if (missing) return [explained(check, missing)];
  const unset = checkVariables(check, provider.env);
  switch (provider.kind) {
    case "cli":
      return [...(await checkCli(check, provider)), ...unset];
    case "openai-compatible":
      return [await checkEndpoint(check, provider), ...unset];
    case "command":
      return [ok(check, provider.command), ...unset];
  }
}

export function checkVariables(check: string, names: readonly string[]): Finding[] {
  const unset = names.filter((name) => process.env[name] === undefined);
  if (unset.length === 0) return [];
  return [warn(check, `Not set: ${unset.join(", ")}.`, "Export each, or take it out of `env`.")];
}

async function checkCli(check: string, provider: CliProvider): Promise<Finding[]> {
  const { cli, command = cli } = provider;
  const { title, install, testedVersion, login, locations, sandboxObstacle } = ADAPTERS[cli];
  const env = childEnvironment([...provider.env, ...locations]);
  const howToInstall = `Run: ${install}`;
  const asked = await runTool(command, ["--version"], { env });
  if (!asked.ok) return [fail(check, `${title} does not run: ${asked.said}`, howToInstall)];
  const version = /\d+\.\d+\.\d+/.exec(asked.stdout)?.[0] ?? asked.stdout.trim();
  const findings: Finding[] = [];
  if (isOlder(version, testedVersion)) {
    findings.push(
      warn(check, `${title} ${version} is older than ${testedVersion}, which Crew was tested with.`, howToInstall),
    );
  }
  const obstacle = provider.sandbox === "require" && (await sandboxObstacle({ command, env }));
  if (obstacle)
    findings.push(fail(check, `It has no sandbox here: ${obstacle}.`, 'Mend that, or set "sandbox": "auto".'));

  const how = LOGINS[cli];
  const loggedIn = "ask" in how ? (await runTool(command, how.ask, { env })).ok : how.files(env).some(existsSync);
  const key = provider.env.find((name) => /KEY|TOKEN|CREDENTIALS/.test(name) && env[name]);
  const fix = `Run \`${login}\`, or name your key's variable under "env" for this provider in crew.json.`;
  if (key || loggedIn) findings.unshift(ok(check, `${title} ${version}, with ${key ?? "a stored login"}`));
  else if ("ask" in how) findings.unshift(fail(check, `${title} ${version} is not logged in.`, fix));
  else findings.unshift(warn(check, `No login of ${title} ${version} was found.`, fix));
  return findings;
}

/** Listing the models is free, and shows both that the server is there and that it takes the key. */
async function checkEndpoint(check: string, { baseUrl, apiKeyEnv }: EndpointProvider): Promise<Finding> {
  const { Agent, EnvHttpProxyAgent, request } = await import("undici");
  const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(new URL(baseUrl).hostname);
  const dispatcher = isLocal ? new Agent() : new EnvHttpProxyAgent();
  try {
    const headers = apiKeyEnv ? { authorization: `Bearer ${process.env[apiKeyEnv]?.trim()}` } : {};
    const url = `${baseUrl.replace(/\/+$/, "")}/models`;
    const { statusCode, body } = await request(url, { headers, dispatcher, signal: AbortSignal.timeout(15_000) });
    await body.dump();
    if (statusCode < 300) return ok(check, `${baseUrl} answers`);
    if (statusCode !== 401 && statusCode !== 403) {
      return warn(check, `${url} answered ${statusCode}.`, "Check baseUrl. Some servers work and list no models.");
    }
    return fail(
      check,
      `${baseUrl} refused the key (${statusCode}).`,
      `Set ${apiKeyEnv ?? "apiKeyEnv"} to a valid one.`,
    );
  } catch (error) {
    return fail(check, `${baseUrl} does not answer: ${messageOf(error)}.`, "Start the server, or correct baseUrl.");
  } finally {
    await dispatcher.destroy();
  }
}
