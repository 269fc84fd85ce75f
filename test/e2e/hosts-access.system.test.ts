import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { connect, createSecureServer } from "node:http2";
import { join } from "node:path";
import { expect, it, onTestFinished } from "vitest";
import { standIns } from "../admin/stand-ins.js";
import { makeCertificate } from "../support/certificate.js";
import { describeFleet, makeFleet } from "../support/fleet.js";
import { scratch } from "../support/scratch.js";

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
