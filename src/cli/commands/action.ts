import type { Command } from "commander";
import { type ActionName, actions, isActionName, parseInput } from "../../api/actions.js";
import { judgeConfig, readPolicy } from "../../api/config.js";
import { ApiError } from "../../api/errors.js";
import { openHomeBoard } from "../../app/connect.js";
import { CrewError, messageOf } from "../../system/errors.js";
import type { CommandContext } from "../context.js";
import type { CrewCommand } from "../definitions/define.js";
import { readInput } from "../input.js";
import { EXIT, paint, printJson, warn } from "../output/output.js";
import { uncountedSpendWarnings } from "../output/status.js";
import { printTable } from "../output/table.js";

export function listActions(): void {
  printTable(Object.entries(actions), [
    { header: "ACTION", cell: ([name]) => paint("cyan", name) },
    { header: "DOES", cell: ([, { summary }]) => summary, shrinks: true },
  ]);
}

function perform(
  context: CommandContext,
  json: string | undefined,
  _options: unknown,
  command: Command,
): Promise<number> {
  const name = command.name();
  if (!isActionName(name)) throw new Error(`${name} is registered as an action, and is none.`);
  return reply(async () => send(context, name, await readJson(json)));
}

export function updateConfig(
  context: CommandContext,
  first: string,
  second: string | undefined,
  { file }: { file?: string },
) {
  const asJson = second === undefined && file === undefined;
  if (asJson && !/^(-$|\s*\{)/.test(first)) {
    throw new CrewError(`Give a value: crew updateconfig ${first} VALUE. An empty one ("") restores the default.`);
  }
  if (second !== undefined && file !== undefined) throw new CrewError("Give a value or --file, and not both.");
  return reply(async () => {
    const source = file ?? (second === "-" ? second : undefined);
    const input = asJson ? await readJson(first) : { key: first, value: source ? await readInput(source) : second };
    const { key, value } = parseInput("updateconfig", input);
    const output = await send(context, "updateconfig", { key, value });
    await warnAbout(context, key, value);
    return output;
  });
}

async function warnAbout(context: CommandContext, key: string, value: string): Promise<void> {
  const verdict = judgeConfig(key, value);
  if (verdict.kind === "doubtful") warn(verdict.message);
  if ((key === "taskBudgetUsd" || key === "dailyBudgetUsd") && readPolicy({ [key]: value })[key] < Infinity) {
    try {
      for (const warning of uncountedSpendWarnings((await context.ask("gethost", {})).providers, key)) warn(warning);
    } catch (error) {
      // The key has been set by now, so this failure must not turn the reply into an error.
      warn(`Cannot tell whether every provider's spend counts against ${key}: ${messageOf(error)}`);
    }
  }
}

/** Prints what the HTTP API would answer. */
async function reply(call: () => Promise<object>): Promise<number> {
  try {
    printJson({ ok: true, ...(await call()) });
    return EXIT.success;
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    printJson({ ok: false, error: { code: error.code, message: error.message } });
    return EXIT.failure;
  }
}

/** A script that was given a token acts with that token's scope and name, even on the home's own board. */
async function send(context: CommandContext, name: ActionName, input: unknown): Promise<object> {
  const secret = process.env.CREW_BOARD_TOKEN?.trim();
  if (!secret || context.remoteUrl !== undefined) return (await context.api()).send(name, input);
  const board = await openHomeBoard(context.home);
  try {
    const caller = board.authenticate(secret);
    if (!caller)
      throw new ApiError("unauthorized", `CREW_BOARD_TOKEN is no token of the board in ${context.home.root}.`);
    return await board.as(caller).send(name, input);
  } finally {
    await board.close();
  }
}

async function readJson(argument = ""): Promise<unknown> {
  const text = argument === "-" ? await readInput(argument) : argument;
  try {
    return text.trim() === "" ? {} : JSON.parse(text);
  } catch (error) {
    throw new ApiError("invalid", `The input is not valid JSON: ${messageOf(error)}.`);
  }
}

/** A command for each action that has none of its own. */
export function registerActions(program: CrewCommand): void {
  const taken = program.commands.map((command) => command.name());
  for (const [name, { summary }] of Object.entries(actions).filter(([name]) => !taken.includes(name))) {
    program
      .subcommand(name, summary)
      .helpGroup("The API's actions:")
      .argument("[json]", "the input, or - to read it from stdin (default: {}); docs/api.md has the fields")
      .runs(async () => ({ perform }), "perform");
  }
}
