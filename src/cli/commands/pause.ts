import type { CrewApi } from "../../api/actions.js";
import type { Project } from "../../api/project.js";
import { readActivity } from "../../app/queries/activity.js";
import { sleep } from "../../system/clock.js";
import { CrewError } from "../../system/errors.js";
import { listSome, shortId } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { findProject } from "../lookup.js";
import { note, paint, printJson, say, warn } from "../output/output.js";

const POLL_MS = 250;

interface Options {
  all?: boolean;
  json?: boolean;
}

export async function pause(context: CommandContext, given: string | undefined, options: Options & { wait?: boolean }) {
  const api = await context.api();
  const projects = await setQuiesced(api, given, options, true);
  if (!options.json) for (const { id } of projects) say(`Paused ${id}. Running steps finish, and no new one starts.`);
  if (options.wait) await drain(api, projects);
  if (options.json) printJson({ projects });
  else if (options.wait) say("Nothing is running.");
}

export async function resume(
  context: CommandContext,
  given: string | undefined,
  options: Options & { provider?: string },
) {
  const api = await context.api();
  const { provider } = options;
  if (provider !== undefined) {
    if (given !== undefined) throw new CrewError("Name a project or give --provider, and not both.");
    const reply = await api.call("resumeprovider", { provider });
    if (options.json) return printJson(reply);
    if (reply.resumed) return say(`Resumed the provider ${provider}.`);
    const paused = (await readActivity(api)).provider_pauses.map((one) => one.provider);
    return say(
      `The provider ${provider} is not paused.${paused.length > 0 ? ` These are: ${listSome(paused, 10)}.` : ""}`,
    );
  }
  const projects = await setQuiesced(api, given, options, false);
  if (options.json) return printJson({ projects });
  for (const { id, simultaneity } of projects) {
    say(`Resumed ${id}.`);
    if (simultaneity === 0) warn(`Its simultaneity is 0, so nothing starts: crew project set ${id} simultaneity 2`);
  }
}

async function setQuiesced(api: CrewApi, given: string | undefined, { all }: Options, quiesced: boolean) {
  if (all && given !== undefined) throw new CrewError("Name a project or give --all, and not both.");
  const chosen = all ? (await api.call("listprojects", {})).projects : [await findProject(api, given, "or give --all")];
  return Promise.all(chosen.map(async ({ id }) => (await api.call("updateproject", { id, quiesced })).project));
}

async function drain(api: CrewApi, projects: Project[]): Promise<void> {
  const { livenessOf } = await import("../../dispatch/recovery.js");
  for (let said = ""; ; await sleep(POLL_MS)) {
    const running = (await readActivity(api)).active_sessions
      .filter(({ project }) => project === undefined || projects.some(({ id }) => id === project))
      // With no daemon, nothing settles the session of a worker that has died.
      .filter((session) => livenessOf(session, Infinity) !== "gone")
      .map(({ task_id, step }) => `${shortId(task_id)} (${step})`);
    if (running.length === 0) return;
    const saying = `Waiting for ${listSome(running, 8)}.`;
    if (saying !== said) note(paint("dim", saying));
    said = saying;
  }
}
