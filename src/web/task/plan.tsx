import type { CertifiedCandidate } from "../../api/acceptance.js";
import { planMarkdown } from "../../api/plan-views.js";
import { useQuery } from "../data/query.js";
import { label } from "../ui/format.js";
import { Empty, Loaded, Section, Table } from "../ui/layout.js";
import { Markdown } from "../ui/markdown.js";
import { Badge } from "../ui/marks.js";
import type { TaskDetail } from "./detail.js";

/** The shipped steps whose report is a plan. */
const PLANNING_STEPS = ["Map", "Architect"];

export function PlanTab({ task, sessions }: TaskDetail) {
  const query = useQuery("getplan", { task_id: task.id }, { version: task.updated_at });
  const mapped = sessions.findLast(({ step, status }) => PLANNING_STEPS.includes(step) && status === "completed");
  return (
    <Loaded query={query}>
      {({ plan, acceptance }) => {
        const text = plan ? planMarkdown(plan) : mapped?.notes;
        return (
          <>
            {acceptance && <Acceptance report={acceptance} />}
            {text && (
              <Section title={plan ? "The plan" : `The plan, from ${mapped?.step}`}>
                <div class="panel report">
                  <Markdown text={text} />
                </div>
              </Section>
            )}
            {!text && !acceptance && (
              <Empty icon="file" title="No plan">
                <p>It appears here after Map, Architect or Planning, in a workflow that has one of them.</p>
              </Empty>
            )}
          </>
        );
      }}
    </Loaded>
  );
}

const TONES = {
  met: "good",
  exception: "warn",
  blocked: "bad",
  pending: "muted",
  passed: "good",
  failed: "bad",
  unavailable: "warn",
  unverified: "warn",
} as const;

const badge = (status: keyof typeof TONES) => <Badge tone={TONES[status]}>{label(status)}</Badge>;

/** What the reviewer certified, and what Crew ran. */
function Acceptance({ report }: { report: CertifiedCandidate }) {
  const { criteria, checks, scores, reasons, unverifiedRepositories } = report;
  const doubts = [...reasons, ...unverifiedRepositories.map((name) => `No check ran in ${name}.`)];
  return (
    <Section title="Acceptance" aside={badge(report.outcome)}>
      <p class="plain message">{report.summary}</p>
      {doubts.map((doubt) => (
        <p key={doubt} class="plain tone-warn">
          {doubt}
        </p>
      ))}
      {criteria.length > 0 && (
        <Table
          columns={["Criterion", "Status", "Evidence"]}
          rows={criteria.map(({ text, status, evidence, exception }) => [
            text,
            badge(status),
            [
              ...evidence,
              ...(exception ? [`${exception.material ? "Material exception" : "Exception"}: ${exception.reason}`] : []),
            ].join("\n"),
          ])}
        />
      )}
      {checks.length > 0 && (
        <Table
          columns={["Check", "Status", "Run by", "Evidence"]}
          rows={checks.map(({ name, status, required, evidence }) => [
            name,
            badge(status),
            required ? "Crew" : "The reviewer",
            evidence,
          ])}
        />
      )}
      <dl class="scores hint">
        {scores.map(({ name, score, floor }) => (
          <div key={name} class="panel">
            <dt>{label(name)}</dt>
            <dd>
              <strong class={score < floor ? "tone-bad" : ""}>{score}</strong> needs {floor}
            </dd>
          </div>
        ))}
      </dl>
    </Section>
  );
}
