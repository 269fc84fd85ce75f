import type { TranscriptLine } from "../../api/actions/machine.js";
import type { Session } from "../../api/session.js";
import { useTranscript } from "../data/query.js";
import { label } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { Collapsible, Empty, Loaded, Section, Table } from "../ui/layout.js";
import { Badge, Paragraph, Sentence } from "../ui/marks.js";
import type { OutcomeStyle, TaskDetail } from "./detail.js";
import { Output } from "./transcript.js";

const RECEIPT_TONES = { passed: "good", failed: "bad", unverified: "warn" } as const;

interface Run {
  command: TranscriptLine;
  output: string[];
  failure?: string;
  /** Whether the session's transcript goes on after it. */
  ended: boolean;
}

export function Checks({ task, sessions }: TaskDetail) {
  const receipts = sessions.flatMap(({ step, receipts }) => receipts.map((receipt) => ({ step, ...receipt })));
  return (
    <Loaded query={useTranscript(task.id, task.status === "running")}>
      {(lines) => {
        const runs = runsOf(lines);
        return (
          <>
            {runs.length + receipts.length === 0 && (
              <Empty icon="check" title="Nothing has been checked">
                <p>Crew runs the project's checks after each step that writes, and again before landing.</p>
              </Empty>
            )}
            {receipts.length > 0 && (
              <Section title="Receipts">
                <Table
                  columns={["Receipt", "Outcome", "Step", "Summary", "Judged"]}
                  rows={receipts.map(({ kind, outcome, step, summary, subject }) => [
                    label(kind),
                    <Badge key="outcome" tone={RECEIPT_TONES[outcome]}>
                      {label(outcome)}
                    </Badge>,
                    step,
                    <Sentence key="summary" text={summary} />,
                    <span key="subject" class="id" title={subject}>
                      {subject.slice(0, 8)}
                    </span>,
                  ])}
                />
              </Section>
            )}
            {runs.length > 0 && (
              <Section title="Commands that Crew ran">
                {runs.map((run, index) => (
                  <Command key={index} run={run} sessions={sessions} last={run === runs.at(-1)} />
                ))}
              </Section>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

function Command({ run, sessions, last }: { run: Run; sessions: Session[]; last: boolean }) {
  const { icon, tone, text } = endOf(run, sessions);
  const summary = (
    <>
      <Icon name={icon} tone={tone} label={text} />
      <span class="mono clip grow">{run.command.text}</span>
      <span class="muted">{run.command.step}</span>
    </>
  );
  return (
    <Collapsible class="panel" summary={summary} open={last}>
      <div class="stack">
        {run.output.length > 0 ? <Output text={run.output.join("\n")} /> : <p class="muted">It printed nothing.</p>}
        {run.failure && <Paragraph class="plain tone-bad" text={run.failure} />}
      </div>
    </Collapsible>
  );
}

/** A transcript notes only failures. A command that was cut short has none, and must not look like a pass. */
function endOf({ command, failure, ended }: Run, sessions: readonly Session[]): OutcomeStyle {
  if (failure) return { text: "Failed", tone: "bad", icon: "cancelled" };
  const status = sessions.find(({ id }) => id === command.session_id)?.status;
  if (ended || status === "completed") return { text: "Succeeded", tone: "good", icon: "done" };
  if (status === "running") return { text: "Running", tone: "accent", icon: "running" };
  return { text: "No result is recorded", tone: "muted", icon: "skipped" };
}

function runsOf(lines: readonly TranscriptLine[]): Run[] {
  const runs: Run[] = [];
  let open: Run | undefined;
  for (const line of lines) {
    if (open?.command.session_id !== line.session_id) open = undefined;
    if (open && line.type === "output") {
      open.output.push(line.text);
      continue;
    }
    if (open && line.type === "notice" && line.is_error) open.failure = line.text;
    if (open) open.ended = line.type === "command" || line.type === "prompt";
    open = line.type === "command" ? { command: line, output: [], ended: false } : undefined;
    if (open) runs.push(open);
  }
  return runs;
}
