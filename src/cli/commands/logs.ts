import type { TranscriptLine } from "../../api/actions/insight.js";
import { isApiError } from "../../api/errors.js";
import { sleep } from "../../system/clock.js";
import { shortId } from "../../system/text.js";
import type { CommandContext } from "../context.js";
import { findTask } from "../lookup.js";
import { note, paint, print, printJsonLine, warn } from "../output/output.js";
import { headline } from "../output/standing.js";
import { describeEntry } from "../output/transcript.js";

const POLL_MS = 250;
/** A worker writes its last entry after the board has heard of it. One that was killed never does. */
const LAST_ENTRY_POLLS = 12;

interface Options {
  follow?: boolean;
  full?: boolean;
  step?: string;
  json?: boolean;
}

export async function logs(context: CommandContext, given: string, options: Options): Promise<void> {
  const api = await context.api();
  const { task } = await findTask(api, given);
  const task_id = task.id;
  const wanted = ({ step }: TranscriptLine) => !options.step || step.toLowerCase() === options.step.toLowerCase();
  let cursor = 0;
  let shown = 0;
  let midStep = false;

  async function catchUp(): Promise<void> {
    for (let more = true; more; ) {
      const page = await context.ask("gettranscript", { task_id, cursor });
      for (const entry of page.entries.filter(wanted)) {
        if (options.json) printJsonLine(entry);
        else print(...describeEntry(entry, options.full === true));
        shown++;
      }
      if (page.entries.length > 0) midStep = page.entries.at(-1)?.type !== "end";
      ({ next_cursor: cursor, more } = page);
    }
  }

  await catchUp();
  const nothing = `Task ${shortId(task_id)} has no transcript${options.step ? ` of a step called ${options.step}` : ""}`;
  if (shown === 0) note(paint("dim", `${nothing}${task.step ? "." : ` yet. See why: crew why ${shortId(task_id)}`}`));
  if (!options.follow) return;

  let reachable = true;
  for (let patience = LAST_ENTRY_POLLS; ; await sleep(POLL_MS)) {
    try {
      const { ready_tasks } = await api.call("getdispatchstate", { task_id });
      await catchUp();
      reachable = true;
      if (ready_tasks.some(({ id }) => id === task_id)) patience = LAST_ENTRY_POLLS;
      else if (!midStep || patience-- === 0) return note(headline((await api.call("gettask", { task_id })).task));
    } catch (error) {
      if (!isApiError(error, "unavailable")) throw error;
      if (reachable) warn(`${error.message} Still following.`);
      reachable = false;
    }
  }
}
