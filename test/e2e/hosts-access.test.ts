import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { request } from "undici";
import { expect, it, onTestFinished } from "vitest";
import { connectBoard } from "../../src/api/client.js";
import { EvidenceSync } from "../../src/hosts/evidence.js";
import { makeCrew } from "../support/crew.js";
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
