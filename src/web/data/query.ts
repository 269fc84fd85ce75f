import { useEffect, useRef, useState } from "preact/hooks";
import type { Explanation, TranscriptLine } from "../../api/actions/machine.js";
import type { ActionName, Input, Output } from "../../api/actions.js";
import { call, messageOf } from "./api.js";
import { Cell, useCell } from "./cell.js";
import { now, refreshCount, sleep, throttled } from "./live.js";

export interface Query<T> {
  data?: T;
  error?: string;
}

interface Options {
  /** The shortest time between two reads. */
  gapMs?: number;
  /** Read again only when this changes, instead of on every change of the board. */
  version?: string;
}

/** Reads an action, and keeps it fresh. The last good reply stays through a failure. A null input reads nothing. */
export function useQuery<Name extends ActionName>(
  name: Name,
  input: Input<Name> | null,
  { gapMs = 200, version }: Options = {},
): Query<Output<Name>> {
  const key = JSON.stringify([name, input]);
  const [result, setResult] = useState<Query<Output<Name>> & { key?: string }>({});
  useEffect(() => {
    if (input === null) return undefined;
    let wanted = true;
    const read = throttled(async () => {
      if (!wanted) return;
      try {
        const data = await call(name, input);
        if (wanted) setResult({ key, data });
        if (version !== undefined) stopListening();
      } catch (error) {
        if (wanted) setResult((old) => ({ ...(old.key === key && old), key, error: messageOf(error) }));
      }
    }, gapMs);
    const stopListening = refreshCount.listen(read);
    void read();
    return () => {
      wanted = false;
      stopListening();
    };
  }, [key, version]);
  return result.key === key ? result : {};
}

/** A task's transcript, read on from where the last read ended. It polls, since an agent's output sends no event. */
export function useTranscript(task_id: string, running: boolean): Query<TranscriptLine[]> {
  const [result, setResult] = useState<Query<TranscriptLine[]>>({});
  const polls = useRef(running);
  polls.current = running;
  useEffect(() => {
    let wanted = true;
    let cursor = 0;
    let lines: TranscriptLine[] = [];
    const read = throttled(async () => {
      try {
        for (let more = true; more && wanted; ) {
          const page = await call("gettranscript", { task_id, cursor });
          if (page.next_cursor < cursor) lines = [];
          if (page.entries.length > 0) lines = lines.concat(page.entries);
          [cursor, more] = [page.next_cursor, page.more];
        }
        setResult((old) => (old.data === lines ? old : { data: lines }));
      } catch (error) {
        setResult((old) => ({ ...old, error: messageOf(error) }));
      }
    }, 500);
    const stops = [now.listen(() => polls.current && read()), refreshCount.listen(read)];
    void read();
    return () => {
      wanted = false;
      for (const stop of stops) stop();
    };
  }, [task_id]);
  return result;
}

const known = new Cell<ReadonlyMap<string, Explanation>>(new Map());
const subscriptions = new Set<readonly string[]>();

const read = throttled(async () => {
  // Wait, so that all the components of one render share a call.
  await sleep(50);
  const only = [...new Set([...subscriptions].flat())].slice(0, 1000);
  if (document.hidden) return;
  const { explanations } = only.length > 0 ? await call("explaintasks", { only }) : { explanations: [] };
  known.set(new Map(explanations.map((one) => [one.task_id, one])));
}, 1000);
refreshCount.listen(read);

/** Why open tasks wait. Each answer plans a whole tick, so the page asks seldom, and only about tasks that it shows. */
export function useExplanations(ids: readonly string[]): ReadonlyMap<string, Explanation> {
  useEffect(() => {
    subscriptions.add(ids);
    if (ids.some((id) => !known.value.has(id))) void read();
    return () => {
      subscriptions.delete(ids);
    };
  }, [ids.join()]);
  return useCell(known);
}
