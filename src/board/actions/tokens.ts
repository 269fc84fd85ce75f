import { createHash, randomBytes, timingSafeEqual } from "node:crypto";
import type { Output } from "../../api/actions.js";
import { ApiError } from "../../api/errors.js";
import { type Caller, type Context, type Handlers, OPERATOR } from "../context.js";
import { requireProject } from "../records/settings.js";
import type { Store } from "../store.js";

type Token = Output<"createtoken">["token"];

const FIELDS = "name, scope, project, created_at";

export const tokenHandlers: Handlers<"createtoken" | "listtokens" | "revoketoken"> = {
  createtoken({ store, now }, { name, scope, project = null }) {
    if (project !== null && scope !== "provenance") {
      throw new ApiError("invalid", "project: only a provenance token can be held to one project.");
    }
    if (project !== null) requireProject(store, project);
    // Approvals record a token's name, so no two holders may share one.
    if (name === OPERATOR.name || store.get("SELECT 1 FROM tokens WHERE name = ?", name)) {
      throw new ApiError("conflict", `There is already a token named ${name}. Choose another name.`);
    }
    const secret = `crew_${randomBytes(32).toString("base64url")}`;
    const created_at = now.toISOString();
    const values = [name, scope, project, created_at, hashSecret(secret)];
    store.run(`INSERT INTO tokens (${FIELDS}, hash) VALUES (?, ?, ?, ?, ?)`, ...values);
    return { token: { name, scope, project, created_at }, secret };
  },

  listtokens: ({ store }) => ({ tokens: store.all(`SELECT ${FIELDS} FROM tokens ORDER BY name`) }),

  revoketoken({ store }, { name }) {
    if (name === OPERATOR.name) {
      throw new ApiError("invalid", "name: the operator's token is the home's token file. Delete that and restart.");
    }
    const token = store.get<Token>(`DELETE FROM tokens WHERE name = ? RETURNING ${FIELDS}`, name);
    if (!token) throw new ApiError("not_found", "Token not found.");
    return { token };
  },
};

/** A secret is 256 random bits, so a fast hash is as good as a slow one. */
function hashSecret(secret: string): string {
  return createHash("sha256").update(secret).digest("hex");
}

/** Only hashes are compared or searched for, so timing reveals nothing about a secret. */
export function findCaller(store: Store, secret: string, operatorToken: string | undefined): Caller | null {
  const hash = hashSecret(secret);
  if (operatorToken && timingSafeEqual(Buffer.from(hash), Buffer.from(hashSecret(operatorToken)))) return OPERATOR;
  return store.get<Caller>("SELECT name, scope, project FROM tokens WHERE hash = ?", hash) ?? null;
}

const CODE_MS = 5 * 60_000;
export const SIGN_IN_SECONDS = 30 * 24 * 3600;

/** A browser's two secrets. Neither opens anything alone. */
export interface BrowserKeys {
  cookie: string;
  proof: string;
}

/** Revoking a named token deletes its sign-ins. The home's token has no row in `tokens`, so its hash is compared. */
const VALID = "hash = ? AND expires_at > ? AND (token IS NOT NULL OR operator_hash = ?)";

const newSecret = () => randomBytes(32).toString("base64url");
const hashOfCode = (code: string) => hashSecret(JSON.stringify([code]));
const hashOfKeys = ({ cookie, proof }: BrowserKeys) => hashSecret(JSON.stringify([cookie, proof]));

export function createSignIn({ store, caller, now, operatorToken = "" }: Context): Output<"createsignin"> {
  const code = newSecret();
  const expires_at = new Date(now.getTime() + CODE_MS).toISOString();
  const token = caller.name === OPERATOR.name ? null : caller.name;
  store.run("DELETE FROM sign_ins WHERE expires_at <= ?", now.toISOString());
  store.run("INSERT INTO sign_ins VALUES (?, ?, ?, ?)", hashOfCode(code), token, hashSecret(operatorToken), expires_at);
  return { code, expires_at };
}

/** The browsers that are signed in. A row starts as a code, and becomes a browser's when that is redeemed. */
export class SignIns {
  constructor(
    private readonly store: Store,
    private readonly now: () => Date,
    private readonly operatorToken = "",
  ) {}

  redeem(code: string): BrowserKeys | null {
    const keys = { cookie: newSecret(), proof: newSecret() };
    const { changes } = this.store.run(
      `UPDATE sign_ins SET hash = ?, expires_at = ? WHERE ${VALID}`,
      hashOfKeys(keys),
      new Date(this.now().getTime() + SIGN_IN_SECONDS * 1000).toISOString(),
      ...this.valid(hashOfCode(code)),
    );
    return changes > 0 ? keys : null;
  }

  callerOf(keys: BrowserKeys): Caller | null {
    const row = this.store.get<{ token: string | null }>(
      `SELECT token FROM sign_ins WHERE ${VALID}`,
      ...this.valid(hashOfKeys(keys)),
    );
    // Only an operator's token can make a code.
    return row ? { ...OPERATOR, name: row.token ?? OPERATOR.name } : null;
  }

  end(keys: BrowserKeys): void {
    this.store.run("DELETE FROM sign_ins WHERE hash = ?", hashOfKeys(keys));
  }

  private valid(hash: string): string[] {
    return [hash, this.now().toISOString(), hashSecret(this.operatorToken)];
  }
}
