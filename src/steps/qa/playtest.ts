import type { StepContext } from "../../step-kit/context.js";
import type { Outcome } from "../../step-kit/outcome.js";
import { section } from "../../step-kit/prompt.js";
import { personaOf } from "../../workflow/playtest.js";
import { routesOf } from "./product.js";
import { shippedPrompt, tryProduct } from "./product-test.js";

/** Walks a journey through the target branch's product. Either verdict completes it: its findings are the result. */
export async function playtest(context: StepContext): Promise<Outcome> {
  const { project, catalog, step } = context;
  const [route] = routesOf(project);
  if (!route) {
    const fix =
      `Give the project ${project.id} a preview (a command that serves it on $PORT), ` +
      "a qa_url (where it is deployed) or a qa_install (a command that installs it into $CREW_QA_DIR).";
    return { kind: "parked", reason: `The playtest has no way to reach the product. ${fix}` };
  }
  const name = personaOf(context.task);
  const persona = Object.entries(catalog.personas).find(([known]) => known === name)?.[1];
  if (name !== undefined && persona === undefined) {
    const file =
      context.settings.launcher.kind === "local"
        ? context.home.path("personas", `${name}.md`)
        : `personas/${name}.md to Crew's home on the board's machine`;
    const fix = `Add ${file}, or name one of ${Object.keys(catalog.personas).join(", ")}.`;
    return { kind: "parked", reason: `There is no persona called ${name}. ${fix}` };
  }
  const { commit } = await context.repository.target({ fetch: true });
  const hasOwnPrompt = step.instructions.trim() !== shippedPrompt("qa.md");
  const reply = await tryProduct(context, {
    route,
    commit,
    instructions: hasOwnPrompt ? undefined : shippedPrompt("playtest.md"),
    sections: [section("Your persona", persona?.replace(/^#/gm, "##"))],
  });
  return reply.kind === "replied" ? { kind: "completed", notes: reply.report } : reply;
}
