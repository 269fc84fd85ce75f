import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { testerTools } from "../../browser/tools.js";
import type { AgentCall, Outcome, StepContext } from "../../step-kit/context.js";
import { bullets, section } from "../../step-kit/prompt.js";
import { inCheckout } from "../../step-kit/worktree.js";
import { shortId } from "../../system/text.js";
import type { Tool } from "../../system/tool.js";
import { type ProductAccess, type WebProduct, withWebProduct } from "./product.js";

/** The product, set up for the tester. */
export interface TestTarget {
  /** Where she works, and with which tools. */
  call: Omit<AgentCall, "prompt">;
  /** The part of her prompt that says how to use it. */
  guide: string;
  /** What she has saved so far, named from the task's evidence folder. */
  screenshots(): string[];
  /** True where Crew can tell that she has not so much as opened the product. */
  untouched(): boolean;
}

export function emptyFolder({ tempDir }: StepContext): string {
  return mkdtempSync(join(tempDir, "qa-"));
}

/** Lends `work` the product as of `commit`. With no route to it, a throwaway checkout has to do. */
export function withTestTarget<T>(
  context: StepContext,
  route: ProductAccess | undefined,
  commit: string,
  work: (testTarget: TestTarget) => Promise<T>,
): Promise<T | Outcome> {
  if (!route) return inCheckout(context, commit, (cwd) => work(checkoutTarget(cwd)));
  if (route.kind !== "install") {
    return withWebProduct(context, route, commit, async (product) =>
      work(await browserTarget(context, product, route)),
    );
  }
  // The checkout stays while she works, because some installers only link to it.
  return inCheckout(context, commit, async (cwd): Promise<T | Outcome> => {
    const folder = emptyFolder(context);
    const { ok, summary, output } = await context.run(route.command, cwd, { CREW_QA_DIR: folder });
    return ok
      ? work(installTarget(folder))
      : { kind: "failed", reason: `qa_install failed: ${summary}.`, notes: output };
  });
}

async function browserTarget(
  context: StepContext,
  { browser, guard }: WebProduct,
  route: ProductAccess,
): Promise<TestTarget> {
  const citeAs = `screenshots/${shortId(context.sessionId)}`;
  const lent = await testerTools(browser, { guard, folder: join(context.evidenceDir, citeAs), citeAs });
  const sighted = (await context.agent.capabilities())?.images !== false;
  return {
    call: { cwd: emptyFolder(context), ownTools: "none", tools: sighted ? lent.tools : lent.tools.map(wordsOnly) },
    guide: guide([
      `It is at ${guard.home}. You have a browser and nothing else: begin with \`browser_open\`.`,
      "Do not look for its source, its tests or its history, even where the server would hand them over.",
      "Reload to see whether a change has held, and try a narrow window too.",
      route.kind === "deployed"
        ? "This is a deployed copy that real people may be using. Change only what you have created yourself."
        : "This copy was started for you alone. It may still talk to real services.",
      "Each action answers with the page's accessibility tree. Take the refs for your next action from the latest one.",
      sighted
        ? "The tree does not show how a page looks. Take a screenshot of each finding, and cite it by its saved name."
        : "You cannot see screenshots, but people can: take one of each finding, and cite it by its saved name.",
      "Read the console before you finish.",
      "The browser reaches nothing but the product. What is marked as blocked by Crew is no defect, and nor is what " +
        "follows from it, such as missing styles. Say in your report what was blocked.",
    ]),
    screenshots: () => lent.screenshots.map((name) => `${citeAs}/${name}`),
    untouched: () => !lent.looked(),
  };
}

function installTarget(folder: string): TestTarget {
  const place = { cwd: folder, env: { CREW_QA_DIR: folder } };
  return shellTarget(place, [
    `It has just been installed in ${folder}, where your shell starts. List the folder to find what a user would run.`,
    "Learn it from its help and its manual. Do not read its program files, or look for its repository.",
  ]);
}

function checkoutTarget(cwd: string): TestTarget {
  return shellTarget({ cwd }, [
    `The project has no other way to be tried, so you have a throwaway checkout in ${cwd}. Nothing in it is kept.`,
    "Read it as far as you need to in order to run the product, or to call it from a small script.",
    "Fix nothing in it, and leave git alone: no commit, branch or stash of yours is kept.",
  ]);
}

function shellTarget(place: Pick<AgentCall, "cwd">, lines: string[]): TestTarget {
  return {
    call: { ...place, ownTools: "all" },
    guide: guide([
      ...lines,
      "Keep your files in that folder. If you need a server, use $PORT.",
      "Your evidence is each command, its exit code and its output, quoted exactly.",
    ]),
    screenshots: () => [],
    untouched: () => false,
  };
}

function guide(lines: string[]): string {
  return section("The product", bullets(lines));
}

function wordsOnly(tool: Tool): Tool {
  return { ...tool, call: async (input) => ({ ...(await tool.call(input)), images: undefined }) };
}
