import { useEffect, useMemo, useState } from "preact/hooks";
import type { PlaytestRun } from "../../api/actions/web.js";
import type { Output } from "../../api/actions.js";
import { activity, useProject } from "../data/board.js";
import { stored, useCell } from "../data/cell.js";
import { useQuery } from "../data/query.js";
import { taskLink } from "../data/route.js";
import { Segments } from "../ui/form.js";
import { label } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { Button, Loaded, Page, Section } from "../ui/layout.js";
import { Badge, STATUS_TONES, When } from "../ui/marks.js";
import { Figures } from "./figures.js";
import { Host } from "./host.js";

const SPANS = { "7": "7 days", "30": "30 days", "90": "90 days" };

export function OverviewPage() {
  const project = useProject();
  const projects = useCell(activity)?.projects.filter(({ id }) => !project || id === project) ?? [];
  const [days, setDays] = useState<keyof typeof SPANS>("7");
  const query = useQuery("getoverview", { project, days: Number(days) }, { gapMs: 3000 });
  return (
    <Page
      title="Overview"
      kind="roomy"
      tools={<Segments label="Period" value={days} onChange={setDays} options={SPANS} />}
    >
      <Loaded query={query}>{(overview) => <Figures {...overview} />}</Loaded>
      <div class="halves">
        <Landings landings={query.data?.landings} project={project} />
        <Host />
      </div>
      {projects.map(({ id }) => (
        <Playtests key={id} project={id} />
      ))}
    </Page>
  );
}

const FEWEST = 6;

/** For each choice of project, the time of the newest landing that this browser has shown. */
const looked = stored("looked");

type Landed = Output<"getoverview">["landings"];

function Landings({ landings, project = "*" }: { landings?: Landed; project?: string }) {
  const lastLook = useMemo(() => {
    const times = new URLSearchParams(looked.value);
    return [times.get("*") ?? "", times.get(project) ?? ""].sort()[1] ?? "";
  }, [project]);
  const [whole, showWhole] = useState(false);
  useEffect(() => {
    if (!landings?.[0] || document.hidden) return;
    const times = new URLSearchParams(looked.value);
    times.set(project, landings[0].at);
    looked.set(times.toString());
  }, [landings, project]);

  const fresh = landings?.filter(({ at }) => at > lastLook).length ?? 0;
  const shown = (whole ? landings : landings?.slice(0, Math.min(Math.max(fresh, FEWEST), 20))) ?? [];
  const news =
    fresh > 0 ? `${fresh === 100 ? "100 or more" : fresh} since you last looked` : "Nothing new since you last looked";
  return (
    <Section title="Landed" aside={shown.length > 0 && <Badge tone={fresh > 0 ? "accent" : "muted"}>{news}</Badge>}>
      <div class="panel list">
        {landings?.length === 0 && <p class="entry muted">Nothing has landed yet. File a task with C.</p>}
        {shown.map(({ task_id, title, message, at }) => (
          <a key={`${task_id} ${at}`} class="entry" href={taskLink(task_id, "changes")} data-nav>
            {at > lastLook ? <Icon name="commit" tone="accent" label="New" /> : <Icon name="commit" tone="muted" />}
            <span class="grow">
              <span class="clip">{title}</span>
              <span class="clip hint">{message}</span>
            </span>
            <span class="hint">
              <When at={at} />
            </span>
          </a>
        ))}
      </div>
      {landings && landings.length > shown.length && (
        <Button text={`Show the last ${landings.length}`} onClick={() => showWhole(true)} />
      )}
    </Section>
  );
}

/** A table of the latest playtest of each journey by each persona. */
function Playtests({ project }: { project: string }) {
  const query = useQuery("getplaytests", { project }, { gapMs: 10_000 });
  return (
    <Section title={`Playtests of ${project}`}>
      <Loaded query={query}>
        {({ journeys, personas, runs, next }) =>
          journeys.length === 0 ? (
            <p class="panel padded muted">
              When it has nothing else to do, the crew can try the product as its users would, and file what it finds.{" "}
              <a class="link" href={`#/settings/${project}/playtests`}>
                Write some journeys
              </a>
            </p>
          ) : (
            // biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard must be able to scroll it.
            <section class="panel matrix" tabIndex={0} aria-label={`Journeys of ${project} by personas`}>
              <table>
                <thead class="hint">
                  <tr>
                    <th scope="col">Journey</th>
                    {personas.map((persona) => (
                      <th key={persona} scope="col">
                        {label(persona.replaceAll("-", " "))}
                      </th>
                    ))}
                  </tr>
                </thead>
                <tbody>
                  {journeys.map((journey) => (
                    <tr key={journey}>
                      <th scope="row">{journey}</th>
                      {personas.map((persona) => (
                        <td key={persona}>
                          <Result
                            run={runs.find((run) => run.journey === journey && run.persona === persona)}
                            isNext={next?.journey === journey && next.persona === persona}
                          />
                        </td>
                      ))}
                    </tr>
                  ))}
                </tbody>
              </table>
            </section>
          )
        }
      </Loaded>
    </Section>
  );
}

function Result({ run, isNext }: { run: PlaytestRun | undefined; isNext: boolean }) {
  const next = isNext && <Badge>Next</Badge>;
  if (!run) return next || <span class="dot" role="img" aria-label="Not tried" />;
  const { verdict, status } = run;
  const unjudged = status === "done" ? "muted" : STATUS_TONES[status];
  return (
    <>
      <a href={taskLink(run.task_id)} title={new Date(run.at).toLocaleString()}>
        <Badge tone={verdict === "PASS" ? "good" : verdict === "FAIL" ? "bad" : unjudged}>
          {label(verdict?.toLowerCase() ?? status)}
        </Badge>
      </a>{" "}
      {next}
    </>
  );
}
