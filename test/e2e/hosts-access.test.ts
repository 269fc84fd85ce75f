import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";
import { join } from "node:path";
import { request } from "undici";
import { expect, it, onTestFinished } from "vitest";
import { connectBoard } from "../../src/api/client.js";
import { EvidenceSync } from "../../src/hosts/evidence.js";
import { standIns } from "../admin/stand-ins.js";
import { makeCertificate } from "../support/certificate.js";
import { makeCrew } from "../support/crew.js";
import { describeFleet, makeFleet } from "../support/fleet.js";
import { scratch, writeFiles } from "../support/scratch.js";

const launcher = { kind: "temporal", address: "127.0.0.1:1" };

it("refuses to listen beyond loopback without TLS, unless a proxy is said to provide it", async () => {
  const crew = await makeCrew({ settings: { listen: { address: "0.0.0.0" } } });
  expect(await crew.run("serve")).toMatchObject({ code: 1, stderr: expect.stringMatching(/listen.*in the clear/s) });
  crew.configure({ listen: { address: "127.0.0.1", port: 0, tls: { certFile: "no.pem", keyFile: "no.pem" } } });
  expect(await crew.run("serve")).toMatchObject({ code: 1, stderr: expect.stringContaining("Cannot use listen.tls") });

  crew.configure({ listen: { address: "127.0.0.1", port: 0, tls: "proxy" } });
  const server = crew.start("serve");
  await expect.poll(() => server.stdout).toContain("other machines");
  const [local, network] = server.stdout.match(/http\S+/g);
  const headers = { host: "crew.example.com", authorization: `Bearer ${crew.home.operatorToken()}` };
  const post = async (url, more) =>
    (await request(`${url}/api/getconfig`, { method: "POST", headers: { ...headers, ...more } })).statusCode;
  expect([await post(network), await post(local)]).toEqual([200, 403]);
  expect(await post(network, { authorization: "" })).toBe(401);
  expect(await post(network, { origin: "https://crew.example.com" })).toBe(403);
  expect((await request(network)).statusCode).toBe(404);
});

it("says what a host lacks, and loads nothing of Temporal until it is chosen", async () => {
  const crew = await makeCrew();
  const refusal = async (env, ...flags) => (await crew.run("worker", ...flags, { env })).stderr;
  const env = { CREW_BOARD_URL: "http://127.0.0.1:1", CREW_BOARD_TOKEN: "made-up" };
  expect(await refusal(env)).toContain('"kind": "temporal"');
  crew.configure({ launcher });
  expect(await refusal({})).toContain("CREW_BOARD_URL");
  expect(await refusal(env, "--queue", "host:mac")).toContain("--queue takes");
  expect(await refusal(env, "--slots", "0")).toContain("from 1 to 1000");
  expect(await refusal({ ...env, CREW_BOARD_URL: "http://board.invalid" })).toContain("in the clear");
  expect(await refusal(env)).toContain("npm install --prefix . @temporalio/worker");
  expect((await crew.run("dispatch", "--tick")).stderr).toContain("npm install --prefix . @temporalio/client");
  crew.configure({ launcher: { ...launcher, apiKeyEnv: "TEMPORAL_API_KEY" } });
  expect(await refusal(env)).toContain("Put it in the variable TEMPORAL_API_KEY");
});

it("takes evidence of any size in parts, inside the task's folder, and only from a running session", async () => {
  const crew = await makeCrew();
  const server = crew.start("serve");
  await expect.poll(() => server.stdout).toContain("http");
  const { secret } = await crew.api.call("createtoken", { name: "host", scope: "worker" });
  const api = connectBoard({ url: /http\S+/.exec(server.stdout)[0], token: secret });
  onTestFinished(() => api.close());
  const task_id = await crew.add("Show");
  const { session } = await api.call("claimtask", { task_id, step: "Map", identity: "mara", after: null });
  const session_id = session.id;
  const [one, two] = [scratch(), scratch()].map((evidenceDir) => ({ api, sessionId: session_id, evidenceDir }));
  const large = randomBytes(9 << 20);
  writeFiles(one.evidenceDir, { "baseline/large.png": large, "empty.txt": "", "gone.txt": "x" });
  writeFiles(two.evidenceDir, { "stale.txt": "x" });
  const sync = new EvidenceSync();
  await sync.push(one);
  rmSync(join(one.evidenceDir, "gone.txt"));
  await sync.push(one);
  await new EvidenceSync().pull(two);
  expect(readdirSync(two.evidenceDir, { recursive: true }).sort()).toEqual([
    "baseline",
    "baseline/large.png",
    "empty.txt",
  ]);
  expect(readFileSync(join(two.evidenceDir, "baseline/large.png")).equals(large)).toBe(true);

  const put = (path) => api.call("putevidence", { session_id, path, content: "eA==" }).catch(({ code }) => code);
  for (const path of ["../../token", "/etc/x", "a/../../b", "transcript.jsonl", "baseline", "empty.txt/x"]) {
    expect(await put(path), path).toBe("invalid");
  }
  const entries = ["one", "two"].map((text) => ({ at: "now", type: "text", text, task_id: "another's" }));
  const append = (first, some) => api.call("appendtranscript", { session_id, first, entries: some });
  await append(0, entries.slice(0, 1));
  await append(0, entries);
  await api.call("finishsession", { session_id, status: "timed_out" });
  await expect(append(2, entries)).rejects.toMatchObject({ code: "conflict" });
  expect(await put("late.txt")).toBe("conflict");
  expect(existsSync(join(crew.home.evidence(task_id), "late.txt"))).toBe(false);
  const lines = readFileSync(join(crew.home.evidence(task_id), "transcript.jsonl"), "utf8")
    .trim()
    .split("\n");
  expect(lines.map((line) => JSON.parse(line))).toMatchObject([
    { text: "one", task_id },
    { text: "two", task_id },
  ]);
});

/** Stands before the dev server, which has no TLS: it wants a client's certificate and an API key, as a hosted one does. */
async function guardTemporal(address, { certFile, keyFile }, apiKey) {
  const [cert, key] = [readFileSync(certFile), readFileSync(keyFile)];
  const behind = connect(`http://${address}`).on("error", () => {});
  const server = createSecureServer({ cert, key, ca: cert, requestCert: true, rejectUnauthorized: true });
  server.on("stream", (stream, headers) => {
    stream.on("error", () => {});
    if (headers.authorization !== `Bearer ${apiKey}`) {
      const denied = {
        ":status": 200,
        "content-type": "application/grpc",
        "grpc-status": 16,
        "grpc-message": "bad key",
      };
      return stream.respond(denied, { endStream: true });
    }
    const call = behind.request({ ...headers, ":scheme": "http", authorization: undefined }).on("error", () => {});
    let trailers = {};
    stream.on("close", () => call.close()).pipe(call);
    call.on("trailers", (given) => {
      trailers = given;
    });
    call.on("response", (given) => {
      if (stream.destroyed) return;
      if ("grpc-status" in given) return stream.respond(given, { endStream: true });
      stream.respond(given, { waitForTrailers: true });
      call.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void (server.close() && behind.destroy()));
  return `127.0.0.1:${server.address().port}`;
}

describeFleet("a host's access", () => {
  it("runs a task over TLS to the board and to Temporal, with keys that no agent sees", async () => {
    const tls = makeCertificate();
    const fleet = await makeFleet({
      daemon: false,
      env: { TEMPORAL_API_KEY: "made-up-key" },
      agent: { Build: 'env > "$STAGE/env"; echo done > work.txt; pass' },
    });
    const address = await guardTemporal(fleet.temporal.address, tls, "made-up-key");
    const guarded = {
      kind: "temporal",
      address,
      apiKeyEnv: "TEMPORAL_API_KEY",
      tls: { ...tls, caFile: tls.certFile, serverName: "localhost" },
    };
    fleet.configure({ providers: [], launcher: guarded, listen: { address: "127.0.0.1", port: 0, tls } });
    const doctor = async (env) => (await fleet.run("doctor", { env })).stdout;
    expect(await doctor({})).toMatch(/ok +temporal/);
    expect(await doctor({ TEMPORAL_API_KEY: "wrong" })).toMatch(/temporal.*bad key/s);
    const daemon = await fleet.daemon();
    await expect.poll(() => daemon.stderr).toContain("other machines");
    const CREW_BOARD_URL = /https:\/\/[\d.:]+\d/.exec(daemon.stderr)[0];
    const env = { CREW_BOARD_URL, NODE_EXTRA_CA_CERTS: tls.certFile };
    const host = await fleet.host("far", { settings: { launcher: guarded }, env, start: false });
    const asHost = (...args) => fleet.run(...args, { env: host.env });

    // The host is its service unit's command, with the unit's own environment and nothing else.
    const bare = { PATH: standIns().bin, HOME: scratch("user") };
    const flags = ["--systemd", "--slots", "3", "--queue", fleet.queue];
    expect(await fleet.run("service", "install", ...flags, { env: { ...host.env, ...bare } })).toMatchObject({
      code: 0,
    });
    const units = join(bare.HOME, ".config/systemd/user");
    const unit = readFileSync(join(units, readdirSync(units)[0]), "utf8");
    const [command, ...args] = /^ExecStart=(.*)/m.exec(unit)[1].split(" ");
    const options = { env: { ...bare, CREW_NODE: process.execPath }, cwd: "/", stdio: "ignore" };
    host.run = { child: spawn(command, args, options) };
    const id = await fleet.add("Far away");
    await fleet.until(id, "done");
    expect(fleet.landed()).toEqual([id]);
    const seen = readFileSync(join(fleet.stage, "env"), "utf8");
    expect(seen).toContain("CREW_STEP=Build");
    for (const secret of ["made-up-key", host.env.CREW_BOARD_TOKEN]) expect(seen).not.toContain(secret);
    expect((await fleet.run("status")).stdout).toMatch(new RegExp(`${host.name}.*/3`));

    expect((await asHost("project", "set", "shop", "checks", "true")).stderr).toContain("worker token cannot");
    expect((await fleet.run("list", { env: { ...host.env, NODE_EXTRA_CA_CERTS: "" } })).stderr).toMatch(/certificate/);
    expect((await asHost("service", "install", "--worker", "--timer")).stderr).toContain("Leave out --timer");
  });
});
