import { useEffect, useRef, useState } from "preact/hooks";
import type { TranscriptLine } from "../../api/actions/machine.js";
import { call, messageOf } from "./api.js";
import { now, pulse } from "./live.js";
import { paced } from "./pace.js";
import type { Query } from "./query.js";

/** A task's transcript, followed from where the last read ended. An agent's words send no event, so it polls. */
export function useTranscript(task_id: string, running: boolean): Query<TranscriptLine[]> {
  const [result, setResult] = useState<Query<TranscriptLine[]>>({});
  const polls = useRef(running);
  polls.current = running;
  useEffect(() => {
    let wanted = true;
    let cursor = 0;
    let lines: TranscriptLine[] = [];
    const read = paced(async () => {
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
    const stops = [now.listen(() => polls.current && read()), pulse.listen(read)];
    void read();
    return () => {
      wanted = false;
      for (const stop of stops) stop();
    };
  }, [task_id]);
  return result;
}
