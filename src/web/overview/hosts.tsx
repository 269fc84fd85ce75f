import { useEffect } from "preact/hooks";
import { activity, cards, syncActivity } from "../data/board.js";
import { useCell } from "../data/cell.js";
import { taskLink } from "../data/route.js";
import { Badge, Sentence } from "../ui/marks.js";
import { Section } from "../ui/page.js";
import { When } from "../ui/time.js";

const REFRESH_MS = 5000;

/** The machines that have joined with `crew worker`, and what each runs. */
export function JoinedHosts() {
  const state = useCell(activity);
  const tasks = useCell(cards);
  useEffect(() => {
    // A host's coming and going is no change of the board, so nothing announces it.
    const timer = setInterval(() => syncActivity().catch(() => {}), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  if (!state) return null;
  return (
    <Section title="Hosts">
      <div class="panel list">
        {state.hosts.length === 0 && (
          <p class="entry muted">
            <Sentence text="None has joined. Run `crew worker` on one." />
          </p>
        )}
        {state.hosts.map(({ name, online, queue, slots, version, seen_at }) => {
          const running = state.active_sessions.filter(({ worker }) => worker?.run && worker.host === name);
          return (
            <div key={name} class="provider">
              <div class="row">
                <strong class="clip grow">{name}</strong>
                <span class="hint">{`${running.length} of ${slots} slots`}</span>
                <Badge tone={online ? "good" : "warn"}>{online ? "Online" : "Offline"}</Badge>
              </div>
              <p class="hint">
                {`Queue ${queue}. Version ${version}.`}
                {!online && (
                  <>
                    {" Last seen "}
                    <When at={seen_at} />.
                  </>
                )}
              </p>
              {running.map(({ id, task_id, step }) => (
                <a key={id} class="row" href={taskLink(task_id)}>
                  <span class="clip grow">{tasks?.get(task_id)?.title ?? task_id}</span>
                  <span class="hint">{step}</span>
                </a>
              ))}
            </div>
          );
        })}
      </div>
    </Section>
  );
}
