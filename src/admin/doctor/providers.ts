import { existsSync } from "node:fs";
import { dispatcherFor } from "../../agents/endpoint/chat-client.js";
import { ADAPTERS } from "../../agents/registry.js";
import type { CliProvider, EndpointProvider, Provider } from "../../settings/providers.js";
import { providersInUse } from "../../settings/schema.js";
import { childEnvironment } from "../../system/environment.js";
import { messageOf } from "../../system/errors.js";
import type { Setup } from "../../task/crew.js";
import { runTool } from "../run-tool.js";
import { type Finding, fail, findingFromError, ok, runCheck, warn } from "./finding.js";
import { isOlder } from "./machine.js";

export async function checkProviders(setup: Setup): Promise<Finding[]> {
  const used = setup.settings.providers.filter(({ id }) => providersInUse(setup.settings).includes(id));
  if (used.length === 0) {
    const titles = Object.values(ADAPTERS).map(({ title }) => title);
    const fix = `Install ${titles.slice(0, -1).join(", ")} or ${titles.at(-1)}, or add a provider to crew.json.`;
    return [fail("provider", `No agent CLI is on PATH (${process.env.PATH}), and crew.json names no provider.`, fix)];
  }
  const found = used.map((provider) => runCheck(`provider ${provider.id}`, () => checkProvider(setup, provider)));
  return (await Promise.all(found)).flat();
}

async function checkProvider({ executors }: Setup, provider: Provider): Promise<Finding[]> {
  const check = `provider ${provider.id}`;
  const missing = executors.get(provider.id)?.unavailable?.();
  if (missing) return [findingFromError(check, missing)];
  const unset = checkVariables(check, provider.env);
  if (provider.kind === "cli") return [...(await checkCli(check, provider)), ...unset];
  if (provider.kind === "openai-compatible") return [await checkEndpoint(check, provider), ...unset];
  // For any other kind, the executor's own `unavailable` is the whole check.
  return [ok(check, "command" in provider ? provider.command : "available"), ...unset];
}

export function checkVariables(check: string, names: readonly string[]): Finding[] {
  const unset = names.filter((name) => process.env[name] === undefined);
  if (unset.length === 0) return [];
  return [warn(check, `Not set: ${unset.join(", ")}.`, "Export each, or take it out of `env`.")];
}

async function checkCli(check: string, provider: CliProvider): Promise<Finding[]> {
  const { cli, command = cli } = provider;
  const { title, install, testedVersion, login, loginCheck, locations, sandboxObstacle } = ADAPTERS[cli];
  const env = childEnvironment([...provider.env, ...locations]);
  const howToInstall = `Run: ${install}`;
  const asked = await runTool(command, ["--version"], { env });
  if (!asked.ok) return [fail(check, `${title} does not run: ${asked.summary}`, howToInstall)];
  const version = /\d+\.\d+\.\d+/.exec(asked.stdout)?.[0] ?? asked.stdout.trim();
  const findings: Finding[] = [];
  if (isOlder(version, testedVersion)) {
    const message = `${title} ${version} is older than ${testedVersion}, which Crew was tested with.`;
    findings.push(warn(check, message, howToInstall));
  }
  const obstacle = provider.sandbox === "require" && (await sandboxObstacle({ command, env }));
  if (obstacle)
    findings.push(fail(check, `It has no sandbox here: ${obstacle}.`, 'Mend that, or set "sandbox": "auto".'));

  const loggedIn =
    "args" in loginCheck
      ? (await runTool(command, loginCheck.args, { env })).ok
      : loginCheck.files(env).some(existsSync);
  const key = provider.env.find((name) => /KEY|TOKEN|CREDENTIALS/.test(name) && env[name]);
  const fix = `Run \`${login}\`, or name your key's variable under "env" for this provider in crew.json.`;
  if (key || loggedIn) findings.unshift(ok(check, `${title} ${version}, with ${key ?? "a stored login"}`));
  else if ("args" in loginCheck) findings.unshift(fail(check, `${title} ${version} is not logged in.`, fix));
  else findings.unshift(warn(check, `No login of ${title} ${version} was found.`, fix));
  return findings;
}

/** Listing the models is free, and shows both that the server is there and that it takes the key. */
async function checkEndpoint(check: string, { baseUrl, apiKeyEnv }: EndpointProvider): Promise<Finding> {
  const { request } = await import("undici");
  const dispatcher = await dispatcherFor(new URL(baseUrl));
  try {
    const headers = apiKeyEnv ? { authorization: `Bearer ${process.env[apiKeyEnv]?.trim()}` } : {};
    const url = `${baseUrl.replace(/\/+$/, "")}/models`;
    const { statusCode, body } = await request(url, { headers, dispatcher, signal: AbortSignal.timeout(15_000) });
    await body.dump();
    if (statusCode < 300) return ok(check, `${baseUrl} answers`);
    if (statusCode !== 401 && statusCode !== 403) {
      return warn(check, `${url} answered ${statusCode}.`, "Check baseUrl. Some servers work and list no models.");
    }
    const fix = `Set ${apiKeyEnv ?? "apiKeyEnv"} to a valid one.`;
    return fail(check, `${baseUrl} refused the key (${statusCode}).`, fix);
  } catch (error) {
    return fail(check, `${baseUrl} does not answer: ${messageOf(error)}.`, "Start the server, or correct baseUrl.");
  } finally {
    await dispatcher.destroy();
  }
}
