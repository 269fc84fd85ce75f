import { existsSync } from "node:fs";
import { ADAPTERS } from "../../agents/registry.js";
import type { Project } from "../../api/project.js";
import type { Home } from "../../settings/home.js";
import type { Settings } from "../../settings/schema.js";
import { childEnvironment } from "../../system/environment.js";
import { writeFileAtomic } from "../../system/files.js";
import { readText } from "../../system/text.js";

const HEADER = "# The service's variables, as shell assignments. After an edit, run: crew service restart\n";
/** The unit sets these, or they belong to one login and would be wrong after it. */
const NOT_CARRIED = ["PATH", "HOME", "USER", "LOGNAME", "TERM", "TMPDIR", "XDG_RUNTIME_DIR"];
const ALSO_CARRIED = ["CREW_BOARD_URL", "CREW_BOARD_TOKEN", "GIT_SSH_COMMAND", "GIT_CONFIG_GLOBAL", "GNUPGHOME"];
const ASSIGNMENT = /^(?:export )?(\w+)=(?:'[^']*'|"(?:\\[\s\S]|[^"\\])*"|\\.|[^\n'"\\])*\n/gm;

export function envFile(home: Home): string {
  return home.path("service.env");
}

/**
 * Saves the variables that Crew would pass on from this shell, and no others. Lines for variables that this shell
 * lacks stay as they are. Returns the names that the settings or a project ask for, saved or still missing.
 */
export function saveVariables(home: Home, settings: Settings, projects: readonly Project[]) {
  const asked = [...new Set(variablesNamedIn([settings, projects.map(({ env }) => ({ env }))]))];
  const locations = Object.values(ADAPTERS).flatMap((adapter) => adapter.locations);
  const names = [...new Set([...Object.keys(childEnvironment()), ...ALSO_CARRIED, ...locations, ...asked])];
  const fresh = names.filter((name) => !NOT_CARRIED.includes(name) && process.env[name] !== undefined);

  const saved = [...fresh];
  const earlier = existsSync(envFile(home)) ? `${readText(envFile(home)).trimEnd()}\n` : HEADER;
  const kept = earlier.replace(ASSIGNMENT, (line, name: string) => {
    saved.push(name);
    return fresh.includes(name) ? "" : line;
  });
  const lines = fresh.map((name) => `${name}='${process.env[name]?.replaceAll("'", "'\\''")}'\n`);
  writeFileAtomic(envFile(home), kept + lines.join(""));
  return {
    saved: asked.filter((name) => saved.includes(name)),
    missing: asked.filter((name) => !saved.includes(name) && !NOT_CARRIED.includes(name)),
  };
}

/** Settings name variables in two ways: a list under `env`, or one name under a key such as `apiKeyEnv`. */
function variablesNamedIn(value: unknown): string[] {
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, item]: [string, unknown]) =>
    key === "env" || key.endsWith("Env")
      ? [item].flat().filter((name) => typeof name === "string")
      : variablesNamedIn(item),
  );
}
