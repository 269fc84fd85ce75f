import { useRef, useState } from "preact/hooks";
import type { Plan } from "../../api/plan.js";
import { planCard } from "../../api/plan-views.js";
import { decisionsOf, NEED_TEXT } from "../../api/steering.js";
import type { PendingRequest } from "../../api/task.js";
import { call } from "../data/api.js";
import { useQuery } from "../data/query.js";
import { taskLink } from "../data/route.js";
import { announce, useAction } from "../ui/action.js";
import { confirm } from "../ui/dialog.js";
import { label, shortId } from "../ui/format.js";
import { Button, Facts, Problem } from "../ui/layout.js";
import { Paragraph } from "../ui/marks.js";

const NAMES: Record<string, string> = { change: "Ask for a change", answer: "Send answer" };
const PROMPTS = {
  answer: "Your answer",
  change: "What should change?",
  reject: "A note, or what to change if you reject",
  refute: "What did you see instead?",
  reduce: "What can be left out?",
};
const LEADING = ["approve", "answer", "confirm"];

/** What a task asks, and a button for each decision. Give it the request's id as its key: a draft is for one request. */
export function Request({ task, request }: { task: { id: string; title: string }; request: PendingRequest }) {
  const [text, setText] = useState("");
  const field = useRef<HTMLTextAreaElement>(null);
  const action = useAction();
  const decisions = decisionsOf(request);
  const hasPlan = decisions.includes("view");
  const plan = useQuery("getplan", hasPlan ? { task_id: task.id } : null, { version: request.id }).data?.plan;

  async function send(decision: string): Promise<void> {
    // The id and the digest are those on the screen, so nothing that came since can be approved unseen.
    const seen = { request_id: request.id, digest: request.digest ?? undefined };
    await call("answertask", { task_id: task.id, ...seen, decision, text: text.trim() || undefined });
    announce(`${decision === "approve" ? "Approved" : "Answered"} ${shortId(task.id)}.`, taskLink(task.id));
  }

  function decide(decision: string): void {
    if (decision === request.cancels) {
      const warning = `That cancels “${task.title}”. You can retry it later.`;
      confirm({ title: `${label(decision)}?`, warning, verb: label(decision), work: () => send(decision) });
      return;
    }
    void action.run(async () => {
      if (!NEED_TEXT.includes(decision) || text.trim()) return send(decision);
      field.current?.focus();
      throw new Error(decision === "answer" ? "Write your answer first." : `Write what to ${decision} first.`);
    });
  }

  const prompt = Object.entries(PROMPTS).find(([decision]) => decisions.includes(decision))?.[1] ?? "A note (optional)";
  // Once the user has typed a change, highlight that button, since approving would discard the text.
  const leading = text.trim() && decisions.includes("change") ? ["change"] : LEADING;
  return (
    <div class="stack">
      {plan && plan.digest === request.digest ? (
        <PlanCard plan={plan} />
      ) : (
        <Paragraph class="plain message" text={request.message.trim()} />
      )}
      <textarea
        ref={field}
        rows={1}
        maxLength={20_000}
        aria-label={prompt}
        placeholder={prompt}
        value={text}
        onInput={(event) => setText(event.currentTarget.value)}
        onKeyDown={(event) => {
          const decision = decisions.find((one) => one === "answer" || one === "change");
          if (decision && event.key === "Enter" && (event.metaKey || event.ctrlKey)) decide(decision);
        }}
      />
      <Problem text={action.problem} />
      <div class="buttons">
        {decisions
          .filter((decision) => decision !== "view")
          .map((decision) => (
            <Button
              key={decision}
              kind={leading.includes(decision) ? "primary" : ""}
              aria-busy={action.busy}
              // The second click of a double one may land on the next request, which has just moved up.
              onClick={({ detail }) => detail < 2 && decide(decision)}
              text={NAMES[decision] ?? label(decision)}
            />
          ))}
        {request.kind === "approval" && (
          <a class="button quiet" href={taskLink(task.id, hasPlan ? "plan" : "changes")}>
            {hasPlan ? "Read the plan" : "See the changes"}
          </a>
        )}
      </div>
    </div>
  );
}

/** The plan as `crew inbox` shows it, without the last line, which lists the decisions that are buttons here. */
function PlanCard({ plan }: { plan: Plan }) {
  const lines = planCard(plan).split("\n").slice(0, -1);
  const rows = lines.map((line) => [line.slice(0, line.indexOf(": ")), line.slice(line.indexOf(": ") + 2)] as const);
  return <Facts class="plan-card" rows={rows} />;
}
