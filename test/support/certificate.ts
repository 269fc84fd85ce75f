import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { scratch } from "./scratch.js";

/** A certificate for loopback that signs itself, and so is its own authority. */
export function makeCertificate() {
  const folder = scratch("tls");
  const [certFile, keyFile] = [join(folder, "cert.pem"), join(folder, "key.pem")];
  const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", keyFile];
  const names = ["-addext", "subjectAltName=DNS:localhost,IP:127.0.0.1", "-addext", "basicConstraints=CA:FALSE"];
  const args = ["req", "-x509", "-config", "/dev/null", "-days", "2", "-subj", "/CN=localhost", ...key, ...names];
  execFileSync("openssl", [...args, "-out", certFile], { stdio: "pipe" });
  return { certFile, keyFile };
}
