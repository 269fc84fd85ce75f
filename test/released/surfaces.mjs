// Asks a build what it offers to a program, to a shell, over HTTP and over MCP.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { readLibraryTypes } from "./read-types.mjs";
import { share, supplied } from "./shapes.mjs";

/** The routes that the OpenAPI document leaves out. A server cannot be asked for them, so each is tried. */
const ROUTES = ["GET /", "GET /events", "GET /healthz", "GET /metrics", "POST /sign-in", "POST /sign-out"];
const LIMITS = /^((exclusiveM|m)(in|ax)(imum|Length|Items|Properties)|pattern|format|multipleOf)$/;

const crew = (checkout, home, ...args) => [join(checkout, "dist/crew.js"), "--home", home, ...args];
const oneOf = (values) => ({ or: values.map((value) => JSON.stringify(value)) });
const present = (names) => ({ has: Object.fromEntries(names.map((name) => [name, "true"])) });

/** Each takes a built checkout and an empty folder, and returns a table of shapes. */
export const SURFACES = {
  types: readLibraryTypes,
  package: readPackage,
  commands: readCommands,
  http: readHttp,
  mcp: readMcp,
};

/** What is there at run time: the library's values, the package's entries and the config keys. */
async function readPackage(checkout, home) {
  const { bin, exports } = JSON.parse(readFileSync(join(checkout, "package.json"), "utf8"));
  const library = await import(pathToFileURL(join(checkout, "dist/index.js")).href);
  const { stderr } = spawnSync(process.execPath, crew(checkout, home, "updateconfig", "unknown", "1"));
  const keys = /Its keys: ([\w, ]+)/.exec(stderr)?.[1].split(", ");
  if (!keys) throw new Error(`The warning about an unknown config key lists no keys: ${stderr}`);
  const names = { bin: Object.keys(bin), entries: Object.keys(exports), values: Object.keys(library), config: keys };
  const table = new Map();
  const has = Object.entries(names).map(([kind, list]) => [kind, share(table, kind, present(list))]);
  return table.set("root", { has: Object.fromEntries(has) });
}

function readCommands(checkout, home) {
  // The actions become commands only when one of them is named.
  const args = [
    "--require",
    join(import.meta.dirname, "print-commands.cjs"),
    ...crew(checkout, home, "help", "gettask"),
  ];
  const { output } = spawnSync(process.execPath, args, { stdio: ["ignore", "ignore", "inherit", "pipe"] });
  const table = new Map();
  const has = Object.entries(JSON.parse(output[3]).has).map(([key, shape]) => [
    key,
    share(table, key.replace("?", ""), shape),
  ]);
  return table.set("root", { has: { crew: supplied("in", { has: Object.fromEntries(has) }) } });
}

async function readHttp(checkout, home) {
  const server = spawn(process.execPath, crew(checkout, home, "serve", "--port", "0"), {
    stdio: ["ignore", "pipe", "ignore"],
  });
  const closed = once(server, "close");
  try {
    const { value: line } = await createInterface(server.stdout)[Symbol.asyncIterator]().next();
    const url = /http:\/\/[\w.]+:\d+/.exec(line)?.[0];
    if (!url) throw new Error(`\`crew serve\` printed no address. Its first line: ${line}`);
    const routes = [];
    for (const route of ROUTES) {
      const [method, path] = route.split(" ");
      const response = await fetch(url + path, { method });
      await response.body?.cancel();
      if (response.status !== 404) routes.push(route);
    }
    return describeHttp(await (await fetch(`${url}/openapi.json`)).json(), routes);
  } finally {
    server.kill();
    await closed;
  }
}

function describeHttp({ paths, components }, routes) {
  const table = new Map();
  const body = ({ content }, name) => describeSchema(table, content["application/json"].schema, name);
  const has = { ...present(routes).has, refusal: body(components.responses.Refusal, "refusal") };
  for (const [path, { post }] of Object.entries(paths)) {
    const name = post.operationId;
    has[`POST ${path}`] = share(table, name, {
      has: {
        scopes: supplied("in", oneOf(/Scopes: ([^.]+)/.exec(post.description)[1].split(", "))),
        input: supplied("in", body(post.requestBody, `${name} input`)),
        output: body(post.responses[200], `${name} output`),
      },
    });
  }
  return table.set("root", { has });
}

async function readMcp(checkout, home) {
  const client = new Client({ name: "surface", version: "1" });
  await client.connect(new StdioClientTransport({ command: process.execPath, args: crew(checkout, home, "mcp") }));
  try {
    const table = new Map();
    const { tools } = await client.listTools();
    const has = tools.map(({ name, inputSchema }) => [name, supplied("in", describeSchema(table, inputSchema, name))]);
    return table.set("root", { has: Object.fromEntries(has) });
  } finally {
    await client.close();
  }
}

export function describeSchema(table, schema, name) {
  const describe = (inner, innerName = name) => describeSchema(table, inner, innerName);
  if (schema.$ref || schema.allOf) throw new Error(`The schema of ${name} uses $ref or allOf, which are not read.`);
  if ("const" in schema) return JSON.stringify(schema.const);
  if (schema.enum) return share(table, name, oneOf(schema.enum));
  const choices =
    schema.anyOf ?? schema.oneOf ?? (Array.isArray(schema.type) && schema.type.map((type) => ({ ...schema, type })));
  if (choices) return share(table, name, { or: choices.map((one) => describe(one)) });
  if (schema.type === "boolean") return oneOf([false, true]);
  if (schema.type === "object") {
    const { properties = {}, required = [], additionalProperties: rest } = schema;
    const has = Object.entries(properties).map(([key, one]) => [
      required.includes(key) ? key : `${key}?`,
      describe(one, key),
    ]);
    return share(table, name, { has: Object.fromEntries(has), ...(rest && { rest: describe(rest) }) });
  }
  const shape = { is: schema.type ?? "unknown" };
  const limits = Object.entries(schema).filter(([key]) => LIMITS.test(key));
  if (limits.length > 0) shape.limits = Object.fromEntries(limits);
  if (schema.type === "array") shape.of = (schema.prefixItems ?? [schema.items ?? {}]).map((one) => describe(one));
  return shape.limits || shape.of ? share(table, name, shape) : shape.is;
}
