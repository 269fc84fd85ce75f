import { askForVerdict, followUp, type Judgement } from "../../step-kit/asking.js";
import type { AgentCall, StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { composePrompt, section, VERDICT_FORMAT } from "../../step-kit/prompt.js";
import { packagePath } from "../../system/package.js";
import { readText } from "../../system/text.js";
import { fileFindings, filingGuide } from "./filings.js";
import { type Filing, readFindings } from "./findings.js";
import type { ProductAccess } from "./product.js";
import { withTestTarget } from "./test-target.js";

export interface ProductTest {
  route: ProductAccess;
  commit: string;
  instructions?: string;
  sections: string[];
}

export function shippedPrompt(name: string): string {
  return readText(packagePath("seed", "prompts", name)).trim();
}

/** The tester uses the product, and what she finds is filed. She sees no report that could tell her of the code. */
export function tryProduct(
  context: StepContext,
  test: ProductTest,
): Promise<(Judgement & { verified: boolean }) | Outcome> {
  return withTestTarget(context, test.route, test.commit, async (testTarget) => {
    const prompt = composePrompt(context, {
      instructions: test.instructions,
      sections: [...test.sections, testTarget.guide, await filingGuide(context)],
      format: [VERDICT_FORMAT],
      reportsOf: ["reproduce"],
    });
    const call = { ...testTarget.call, prompt };
    const reply = await askForVerdict(context, call);
    if (reply.kind !== "replied") return reply;
    await fileFindings(context, await findingsOf(context, call, reply), testTarget.screenshots());
    if (testTarget.untouched()) context.record.remark("Unverified: the tester opened no page of the product.");
    return { ...reply, verified: !testTarget.untouched() };
  });
}

/** A block that cannot be read gets one turn of repair. It never costs the verdict: the report still has the findings. */
async function findingsOf(context: StepContext, call: AgentCall, reply: Judgement): Promise<Filing[]> {
  const reading = readFindings(reply.report);
  if ("findings" in reading) return reading.findings;
  const request = `Crew could not read your filings: ${reading.problem}. Do no more work, and send that one block again.`;
  const second = await context.agent.call(followUp(call, reply, section("Repair your filings", request)));
  const repaired = second.kind === "replied" ? readFindings(second.report) : reading;
  if ("findings" in repaired && repaired.findings.length > 0) return repaired.findings;
  context.record.remark(`Nothing was filed, because the filings block could not be read: ${reading.problem}.`);
  return [];
}
