import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { CrewError } from "../../system/errors.js";
import { writeFileAtomic } from "../../system/files.js";
import { readText } from "../../system/text.js";
import type { OwnTools } from "../executor.js";
import type { CliCall } from "./adapter.js";
import { shareEntries } from "./private-home.js";

/** `oauth` holds the lock that keeps two processes from refreshing one token. */
const LOGIN_FILES = ["credentials", "oauth", "device_id", "region", "bin"];

const READING = ["Read", "ReadMediaFile", "Grep", "Glob"];
const TOOLS: Record<OwnTools, string[]> = {
  none: [],
  read: READING,
  all: [...READING, "Write", "Edit", "Bash", "TaskList", "TaskOutput", "TaskStop", "TodoList", "FetchURL", "WebSearch"],
};

/** A profile with no Skill tool, so that the user's skills stay out of the system prompt too. */
const PROFILE = `---\nname: agent\ndescription: Works for Crew\noverride: true\ndisallowedTools: [Skill]\n---\n\${base_prompt}\n`;

/**
 * Kimi Code's ACP mode takes no settings as arguments, so each task gets a home of its own with the user's login and
 * models, and none of their plugins, hooks or servers. Its conversations are kept there too.
 */
export function prepareKimiHome({ request, program, toolServer }: CliCall): string {
  const usersHome = program.env.KIMI_CODE_HOME ?? join(homedir(), ".kimi-code");
  const home = join(request.stateDir, "kimi");
  shareEntries(usersHome, home, LOGIN_FILES);
  // An empty list would mean every tool, so the lent ones are always named.
  const enabled = [...TOOLS[request.ownTools], `mcp__${toolServer?.name ?? "none"}__*`];
  const config = `${withoutHooksAndTools(join(usersHome, "config.toml"))}\n[tools]\nenabled = ${JSON.stringify(enabled)}\n`;
  writeFileAtomic(join(home, "config.toml"), config);
  writeFileAtomic(join(home, "agents", "agent.md"), PROFILE);
  return home;
}

function withoutHooksAndTools(path: string): string {
  const text = existsSync(path) ? readText(path) : "";
  const [top = "", ...tables] = `\n${text}`.split(/^(?=[ \t]*\[\[?[\w"'. :/@-]+\]\]?[ \t]*(?:#.*)?$)/m);
  if (/^\s*["']?(tools["']?\s*[.=]|hooks["']?\s*=(?!\s*\[\s*\]))/m.test(top)) {
    throw new CrewError(
      `Crew cannot leave out the hooks or tools in ${path}. Write them as [[hooks]] and [tools] tables.`,
    );
  }
  return top + tables.filter((table) => !/^\s*\[+\s*["']?(hooks|tools)\b/.test(table)).join("");
}
