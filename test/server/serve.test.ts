import { Readable } from "node:stream";
import { Agent, request } from "undici";
import { expect, it, vi } from "vitest";
import { serveBoard } from "../../src/server/serve.js";
import { startBoard, TOKEN } from "../board/fixture.js";

const bearer = (token = TOKEN) => ({ authorization: `Bearer ${token}` });

async function start() {
  const fixture = await startBoard("over HTTP");
  const send = async (path, { method = "POST", headers = {}, body = undefined } = {}) => {
    const reply = await request(fixture.url + path, {
      method,
      body,
      headers: { ...bearer(), ...headers },
      reset: true,
    });
    const json = await reply.body.json();
    return { status: reply.statusCode, code: json.error?.code, json };
  };
  return { ...fixture, send };
}

const ROUTES = [
  ["POST", "/api/listprojects"],
  ["GET", "/events"],
];

it("takes an empty body for no arguments, and wraps a reply in ok", async () => {
  const { send, url } = await start();
  expect(url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  expect(await send("/api/getconfig")).toEqual({ status: 200, json: { ok: true, config: {} } });
});

it("gives each refusal its status", async () => {
  const { send } = await start();
  const project = JSON.stringify({ id: "shop", repo_path: "/shop" });
  expect(await send("/api/createproject", { body: project })).toMatchObject({ status: 409, json: { ok: false } });
  for (const body of ["{", "null", "[]", '{"id":1}']) {
    expect(await send("/api/gettask", { body })).toMatchObject({ status: 400, code: "invalid" });
  }
  for (const path of ["/api/setdefaultproject", "/api/constructor", "/elsewhere"]) {
    expect(await send(path)).toMatchObject({ status: 404, code: "not_found" });
  }
  expect(await send("/api/getconfig", { method: "GET" })).toMatchObject({ status: 404 });
});

it.each(ROUTES)("wants a token for %s %s", async (method, path) => {
  const { send } = await start();
  for (const authorization of [undefined, "Bearer ", "Bearer wrong", TOKEN]) {
    const reply = await send(path, { method, headers: { authorization } });
    expect(reply).toMatchObject({ status: 401, code: "unauthorized" });
  }
});

it.each([...ROUTES, ["GET", "/"]])("refuses a foreign Host or Origin on %s %s", async (method, path) => {
  const { send } = await start();
  const hosts = ["example.invalid", "localhost.example.invalid", "127.0.0.1.example.invalid:7420"];
  const origins = ["https://example.invalid", "null", "http://127.0.0.1:1"];
  for (const headers of [...hosts.map((host) => ({ host })), ...origins.map((origin) => ({ origin }))]) {
    expect(await send(path, { method, headers })).toMatchObject({ status: 403, code: "forbidden" });
  }
});

it("accepts its own pages, through a forwarded port too", async () => {
  const { send } = await start();
  for (const host of ["localhost:9000", "127.0.0.1:9000", "[::1]:9000", "localhost"]) {
    expect((await send("/api/getconfig", { headers: { host, origin: `http://${host}` } })).status).toBe(200);
  }
});

it("refuses a body that is too large, declared or not, or nests too deep", async () => {
  const { send, url } = await start();
  const large = Buffer.alloc(8 * 1024 * 1024 + 1, " ");
  const deep = `${"[".repeat(100_000)}${"]".repeat(100_000)}`;
  for (const body of [large, Readable.from([large]), deep]) {
    // The server may close a connection whose body it refused, so none is used again.
    const dispatcher = new Agent();
    const reply = await request(`${url}/api/getconfig`, { method: "POST", body, headers: bearer(), dispatcher });
    expect([reply.statusCode, (await reply.body.json()).error.code]).toEqual([413, "too_large"]);
    await dispatcher.destroy();
  }
  expect((await send("/api/getconfig", { body: large.subarray(1) })).status).toBe(200);
});

it("streams changes until the token is revoked, and never to a provenance token", async () => {
  const { send, url, call, add } = await start();
  const deploy = await call("createtoken", { name: "deploy", scope: "provenance" });
  expect((await send("/events", { method: "GET", headers: bearer(deploy.secret) })).status).toBe(403);

  const { secret } = await call("createtoken", { name: "host", scope: "worker" });
  const { body } = await request(`${url}/events`, { headers: bearer(secret) });
  let text = "";
  body.on("data", (chunk) => (text += chunk));
  await expect.poll(() => text).toContain("event: ready");
  await add();
  await expect.poll(() => text).toContain("event: change");
  await call("revoketoken", { name: "host" });
  await add();
  await expect.poll(() => body.readableEnded).toBe(true);
  expect(text.match(/change/g)).toHaveLength(1);
});

it("stops watching for a reader that leaves, and ends the others' streams when it closes", async () => {
  const { board } = await startBoard();
  const stop = vi.fn();
  const server = await serveBoard({ board: { ...board, watch: () => stop }, port: 0 });
  const follow = async () => (await request(`${server.url}/events`, { headers: bearer() })).body.on("error", () => {});
  const [leaver, stayer] = [await follow(), await follow()];
  leaver.destroy();
  await expect.poll(() => stop).toHaveBeenCalled();
  await server.close();
  await expect.poll(() => stayer.destroyed).toBe(true);
});

it("names the fix when its port is in use", async () => {
  const { board, url } = await start();
  await expect(serveBoard({ board, port: Number(new URL(url).port) })).rejects.toMatchObject({
    name: "CrewError",
    message: expect.stringMatching(/already in use.*--port/),
  });
});
