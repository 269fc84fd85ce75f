import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import type { Browser, Locator, Page } from "playwright-core";
import { z } from "zod";
import { type Deadline, wakingDeadline } from "../system/clock.js";
import { messageOf } from "../system/errors.js";
import { writeFileAtomic } from "../system/files.js";
import { clip } from "../system/text.js";
import { defineTool, type Tool, type ToolReply } from "../system/tool.js";
import { BrowsingSession } from "./browsing-session.js";
import type { OriginGuard } from "./origin-guard.js";

const TREE_CHARS = 12_000;
const MOST_SCREENSHOTS = 60;
/** Models refuse a larger image once a conversation holds many. */
const LONGEST_SIDE = 2000;

const element = {
  ref: z.string().regex(/^\w+$/).optional().describe("The element's ref in the latest tree, such as e12"),
  name: z.string().min(1).optional().describe("Without a ref: the element's label or visible text"),
};
const side = z.int().min(240).max(LONGEST_SIDE);

interface TesterTools {
  tools: Tool[];
  /** The names of the files saved so far, in order. */
  screenshots: string[];
  /** Whether the tester has been shown any page of the product. */
  looked(): boolean;
}

/** The tester's browser tools. Screenshots are saved in `folder`, to be cited as `<citeAs>/<name>`. */
export async function testerTools(
  browser: Browser,
  options: { guard: OriginGuard; folder: string; citeAs: string },
): Promise<TesterTools> {
  const { guard } = options;
  const session = await BrowsingSession.begin(browser, guard);
  const tool = toolMaker(session);
  const screenshots: string[] = [];
  let looked = false;

  const front = async () => {
    const page = await session.productPage();
    looked = true;
    return page;
  };
  const show = async (from = 0): Promise<ToolReply> => {
    await session.log.settle(await session.page());
    const page = await front();
    const tree = await page.ariaSnapshot({ mode: "ai" });
    const end = from + TREE_CHARS;
    const more = tree.length > end ? `\n[More follows: call browser_snapshot with from=${end}.]` : "";
    return { text: `Page: ${page.url()}\nTitle: ${await page.title()}\n${tree.slice(from, end) || "(empty)"}${more}` };
  };

  const tools = [
    tool(
      "browser_open",
      "Open a page of the product and read its accessibility tree. Open the same path again to reload.",
      { url: z.string().default("").describe("A path such as /cart. Empty for the product's start page") },
      async ({ url }) => {
        const address = guard.resolve(url);
        if (!address) throw new ToolMistake(`${url} is outside the product. Open a path such as /.`);
        const response = await session.open(address);
        const { text } = await show();
        return { text: response && !response.ok() ? `HTTP status ${response.status()}\n${text}` : text };
      },
    ),
    tool(
      "browser_snapshot",
      "Read the page's accessibility tree as it is now: roles, names, values, and the refs that other tools take.",
      { from: z.int().nonnegative().default(0).describe("Where to go on in a long tree") },
      ({ from }) => show(from),
    ),
    tool(
      "browser_click",
      "Click an element as a user would, and read the page afterwards. It fails if the element is covered or disabled.",
      { ...element, action: z.enum(["click", "double_click", "hover"]).default("click") },
      async ({ action, ...which }) => {
        const target = await locate(await front(), which);
        await (action === "hover" ? target.hover() : target.click({ clickCount: action === "click" ? 1 : 2 }));
        return show();
      },
    ),
    tool(
      "browser_type",
      "Replace a field's content with text, or choose the option of that name in a drop-down list.",
      { ...element, text: z.string().max(20_000), submit: z.boolean().default(false).describe("Press Enter after") },
      async ({ text, submit, ...which }) => {
        const field = await locate(await front(), which);
        const isList = (await field.locator("xpath=self::select").count()) > 0;
        await (isList ? field.selectOption(text) : field.fill(text));
        if (submit) await field.press("Enter");
        return show();
      },
    ),
    tool(
      "browser_press",
      "Press a key where the focus is, and read the page afterwards. The focused element is marked [active].",
      {
        key: z.string().min(1).max(60).describe("Such as Tab, Shift+Tab, Enter, Escape, PageDown, or Back or Forward"),
      },
      async ({ key }) => {
        const page = await front();
        if (key === "Back") await page.goBack({ waitUntil: "commit" });
        else if (key === "Forward") await page.goForward({ waitUntil: "commit" });
        else await page.keyboard.press(key);
        return show();
      },
    ),
    tool(
      "browser_resize",
      "Resize the window. It starts at 1440 by 900; a phone is 390 by 844.",
      { width: side, height: side },
      async (size) => {
        await session.resize(size);
        return show();
      },
    ),
    tool(
      "browser_screenshot",
      "See the window as the user does. The picture is kept as evidence, under a name for you to cite.",
      { label: z.string().max(200).default("page").describe("A few words on what it shows"), ...element },
      async ({ label, ...which }) => {
        if (screenshots.length >= MOST_SCREENSHOTS)
          throw new ToolMistake("No screenshots are left. Write your report.");
        const page = await front();
        if (which.ref || which.name) await (await locate(page, which)).scrollIntoViewIfNeeded();
        const words = label.toLowerCase().match(/[a-z0-9]+/g) ?? ["page"];
        const name = `${String(screenshots.length + 1).padStart(2, "0")}-${words.join("-").slice(0, 50)}.png`;
        const path = join(options.folder, name);
        writeFileAtomic(path, await page.screenshot({ animations: "disabled", timeout: 30_000 }));
        screenshots.push(name);
        return { text: `Saved ${page.url()} as ${options.citeAs}/${name}`, images: [path] };
      },
    ),
    tool(
      "browser_console",
      "Read console messages, uncaught errors and failed requests since the last call.",
      {},
      async () => {
        const lines = session.log
          .take()
          .map(({ level, text }) => `[${level === "blocked" ? "blocked by Crew" : level}] ${text}`);
        return { text: lines.join("\n").slice(-TREE_CHARS) || "The console has nothing new." };
      },
    ),
  ];
  return { tools, screenshots, looked: () => looked };
}

async function locate(page: Page, { ref, name }: { ref?: string; name?: string }): Promise<Locator> {
  const ways = ref ? [page.locator(`aria-ref=${ref}`)] : name ? byName(page, name) : [];
  if (ways.length === 0) throw new ToolMistake("Give the element's ref or its name.");
  for (const way of ways) {
    const count = await way.count();
    if (count === 1) return way;
    if (count > 1) throw new ToolMistake(`${count} elements are called "${name}". Give the ref of the one you mean.`);
  }
  throw new ToolMistake(`Nothing on the page matches "${ref ?? name}". Read it again with browser_snapshot.`);
}

function byName(page: Page, name: string): Locator[] {
  return [true, false].flatMap((exact) =>
    [
      page.getByRole("button", { name, exact }).or(page.getByRole("link", { name, exact })),
      page.getByLabel(name, { exact }).or(page.getByPlaceholder(name, { exact })),
      page.getByText(name, { exact }),
    ].map((way) => way.filter({ visible: true })),
  );
}

/** Not every call to a page has a deadline of its own. */
const LONGEST_CALL_MS = 120_000;
const FROZEN_MS = 15_000;

/** A tool call that the model got wrong. The message tells it what to do instead. */
class ToolMistake extends Error {}

/** Makes tools that share one session. They run one at a time, never throw, and report dialogs and console errors. */
function toolMaker(session: BrowsingSession) {
  let queue: Promise<unknown> = Promise.resolve();

  async function attempt(act: () => Promise<ToolReply>): Promise<ToolReply> {
    const acted = act().catch((error): ToolReply => ({ text: explain(error), isError: true }));
    let reply = await within(LONGEST_CALL_MS, acted);
    // A tab stuck in a script would fail every later call too, so after a failure check that it still responds.
    if (!reply || (reply.isError && !(await within(FROZEN_MS, session.ping())))) {
      await session.closeTabs();
      reply = { text: "The page stopped responding, and was closed. Open the product again.", isError: true };
    }
    return { ...reply, text: [...session.takeNotices(), reply.text].join("\n") };
  }

  const queued: typeof defineTool = (name, description, shape, act) =>
    defineTool(name, description, shape, (input) => {
      const reply = queue.then(() => attempt(() => act(input)));
      queue = reply;
      return reply;
    });
  return queued;
}

/** Undefined if `work` takes longer than `ms`. */
async function within<T>(ms: number, work: Promise<T>): Promise<T | undefined> {
  let deadline: Deadline | undefined;
  const expiry = new Promise<undefined>((settle) => {
    deadline = wakingDeadline(ms, () => settle(undefined));
  });
  return Promise.race([work, expiry]).finally(() => deadline?.cancel());
}

/** The first line of Playwright's error, and the line of its log that says why the element could not be used. */
function explain(error: unknown): string {
  if (error instanceof ToolMistake) return error.message;
  const [first = "", ...log] = stripVTControlCharacters(messageOf(error)).split("\n");
  const cause = log.findLast((line) =>
    /intercepts pointer|is not (visible|enabled|editable|stable)|did not find/.test(line),
  );
  return clip([first.replace(/^\w+\.\w+: /, ""), cause?.replace(/^[\s-]+/, "")].filter(Boolean).join(" "), 600);
}
