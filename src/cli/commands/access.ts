import { spawn } from "node:child_process";
import { once } from "node:events";
import type { Scope } from "../../api/actions/action.js";
import { findTask } from "../../app/queries.js";
import { runningDaemon } from "../../app/running-daemon.js";
import { CrewError } from "../../system/errors.js";
import type { CommandContext } from "../context.js";
import { hint, type JsonFlag, paint, print, printJson } from "../output/output.js";
import { printTable } from "../output/table.js";
import { formatTime } from "../output/time.js";

interface OpenOptions extends JsonFlag {
  print?: boolean;
  port?: number;
}

export async function open(context: CommandContext, given: string | undefined, options: OpenOptions): Promise<void> {
  const link = new URL(boardAddress(context, options.port));
  const api = await context.api();
  const page = given === undefined ? "inbox" : `task/${(await findTask(api, given)).task.id}`;
  const { code, expires_at } = await api.call("createsignin", {});
  // Browsers never send the fragment, so no log records the code and no link preview redeems it.
  link.hash = `/${page}?code=${code}`;
  if (options.json) return printJson({ url: link.href, expires_at });

  print(link.href);
  const opened = !options.print && (await openBrowser(link.href));
  hint(`${opened ? "Opening it in your browser. " : ""}The link works once, within five minutes.`);
}

function boardAddress({ home, remoteUrl }: CommandContext, port: number | undefined): string {
  if (port !== undefined) return `http://127.0.0.1:${port}`;
  const url = remoteUrl ?? runningDaemon(home)?.url;
  if (url && URL.canParse(url)) return new URL(url).origin;
  if (url) throw new CrewError(`The board's address "${url}" is no URL. Mend CREW_BOARD_URL, or unset it.`);
  throw new CrewError(
    `No daemon is running for ${home.root}, so nothing serves the board. Start one with \`dispatch\`, or for good ` +
      "with `crew service install`. For a board that `crew serve` serves, give its port with --port.",
  );
}

/** Returns whether a browser was started. Not without a display: xdg-open would redeem the link in a text browser. */
async function openBrowser(url: string): Promise<boolean> {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY, SSH_CONNECTION } = process.env;
  const desktop =
    process.platform === "darwin" ? !SSH_CONNECTION && "open" : (DISPLAY || WAYLAND_DISPLAY) && "xdg-open";
  const program = BROWSER || desktop;
  if (!program) return false;
  const child = spawn(program, [url], { detached: true, stdio: "ignore" });
  child.unref();
  return once(child, "spawn").then(
    () => true,
    () => false,
  );
}

export async function create(
  context: CommandContext,
  name: string,
  options: JsonFlag & { scope: Scope; project?: string },
) {
  const { scope, project } = options;
  const reply = await (await context.api()).call("createtoken", { name, scope, project });
  if (options.json) return printJson(reply);
  print(reply.secret);
  hint(`That is the ${scope} token ${name}, and it is not shown again. Put it in CREW_BOARD_TOKEN.`);
}

export async function list(context: CommandContext, options: JsonFlag): Promise<void> {
  const { tokens } = await (await context.api()).call("listtokens", {});
  if (options.json) return printJson({ tokens });
  if (tokens.length === 0) return print("There is only the home's own token. Make another: crew token create NAME");
  printTable(tokens, [
    { header: "NAME", cell: ({ name }) => paint("cyan", name) },
    { header: "SCOPE", cell: ({ scope }) => scope },
    { header: "PROJECT", cell: ({ project }) => project ?? "" },
    { header: "CREATED", cell: ({ created_at }) => formatTime(created_at) },
  ]);
}

export async function revoke(context: CommandContext, name: string, options: JsonFlag): Promise<void> {
  const reply = await (await context.api()).call("revoketoken", { name });
  if (options.json) printJson(reply);
  else print(`Revoked the token ${name}.`);
}
