import { type Acceptance, acceptanceSchema } from "../../api/acceptance.js";
import type { Receipt } from "../../api/session.js";
import { shortId } from "../../system/text.js";
import { type Line, paint, type Tone } from "./output.js";
import { indent, table } from "./table.js";
import type { Section } from "./task-sections.js";

const TONES: Record<string, Tone> = { met: "green", passed: "green", blocked: "red", failed: "red" };

const status = (word: string) => paint(TONES[word] ?? "yellow", word);

/** An acceptance report, as `crew show` prints it. */
export function acceptanceSection({ detail, outcome, subject }: Receipt): Section {
  const title = `Certification of ${shortId(subject)}: ${outcome === "passed" ? "accepted" : "not accepted"}`;
  const report = acceptanceSchema.safeParse(detail).data;
  if (!report) return { title, lines: [] };
  const scores = table(report.scores, [
    { header: "ASPECT", cell: ({ name }) => name },
    { header: "SCORE", cell: ({ score, floor }) => paint(score < floor ? "red" : "green", String(score)), right: true },
    { header: "FLOOR", cell: ({ floor }) => String(floor), right: true },
  ]);
  const checks = table(report.checks, [
    { header: "CHECK", cell: ({ name }) => name, shrinks: true },
    { header: "STATUS", cell: (check) => status(check.status) },
    {
      header: "BY",
      cell: (check) =>
        check.required ? "Crew" : report.unverifiedRepositories.includes(check.name) ? "nobody" : "the reviewer",
    },
  ]);
  const blocks = [
    criteriaLines(report),
    scores,
    checks,
    report.reasons.map((reason) => [paint("red", "blocks: "), reason]),
  ];
  return { title, lines: blocks.flatMap((lines) => (lines.length > 0 ? ["", ...lines] : [])).slice(1) };
}

/** The evidence goes under its row, where it is never cut. */
function criteriaLines({ criteria }: Acceptance): Line[] {
  const [header = "", ...rows] = table(
    criteria,
    [
      { header: "#", cell: ({ criterionIndex }) => String(criterionIndex), right: true },
      { header: "STATUS", cell: (criterion) => status(criterion.status) },
      { header: "CRITERION", cell: ({ text }) => text },
    ],
    Infinity,
  );
  const details = criteria.map(({ evidence, exception }) =>
    indent(
      [...(exception ? [`exception: ${exception.reason}`] : []), ...evidence].map((text) => paint("dim", text)),
      5,
    ),
  );
  return [header, ...rows.flatMap((row, index) => [row, ...(details[index] ?? [])])];
}
