import { expect, it } from "vitest";
import { childEnvironment } from "../../src/system/environment.js";
import { isSecret, Masker } from "../../src/system/masking.js";

function masker(...secrets) {
  const made = new Masker();
  made.add(...secrets);
  return made;
}

it("masks a secret whole although another is its start, and leaves short values alone", () => {
  const masked = masker("secret-1", "secret-1-and-more", "true").mask("secret-1-and-more true secret-1");
  expect(masked).toBe("[masked] true [masked]");
});

it("takes no everyday value for a secret, and still masks a secret that holds one", () => {
  const secrets = masker("production", "Development", "localhost", "127.0.0.1", "pg://ann:pw@localhost");
  const plain = "config/production.yml Development localhost 127.0.0.1";
  expect(secrets.mask(`${plain} pg://ann:pw@localhost`)).toBe(`${plain} [masked]`);
});

it("masks one line of a secret, and a secret escaped as JSON", () => {
  const secrets = masker("first-line\r\nsecond-line", 'pass"word\\1');
  expect(secrets.mask("got second-line")).toBe("got [masked]");
  expect(secrets.mask(JSON.stringify({ key: 'pass"word\\1' }))).toBe('{"key":"[masked]"}');
});

it("masks every string in a value", () => {
  expect(masker("secret-1").maskAll({ a: [{ b: "x secret-1" }], n: 1 })).toEqual({ a: [{ b: "x [masked]" }], n: 1 });
});

it("gives a child only the allowed and the named variables, and never the board's token", () => {
  const source = { PATH: "/bin", LC_ALL: "C", NAMED: "1", STRAY_KEY: "2", CREW_BOARD_TOKEN: "3" };
  expect(childEnvironment(["NAMED", "CREW_BOARD_TOKEN"], source)).toEqual({ PATH: "/bin", LC_ALL: "C", NAMED: "1" });
});

it.each(["sk_live_abcdefghijkl", "ab12-cd34-ef56-gh78", "AKIAIOSFODNN7EXAMPLE", "Tr0ub4dor&3"])(
  "takes %s for a secret under any name",
  (value) => expect(isSecret("ANY", value)).toBe(true),
);

it("masks in data only what cannot be there by chance", () => {
  const made = new Masker();
  const plain = { SECTION: "navigation", SITE: "my-shop-front", DB_PASSWORD: "postgres", KEY_DIR: "/etc/shop/keys" };
  Object.assign(plain, { AUTH_DIR: "src/auth", NEXTAUTH_URL: "http://localhost:3000" });
  const secret = { DB_PASS: "correct-horse", HOOK: "T0a1B2c3D4e5", DB: "pg://ann:word@db/shop" };
  Object.assign(secret, { PASSWORD: "CorrectHorseBattery", SMTP_PW: "Summer2024!", MNEMONIC: "lamp orbit maple" });
  made.addVariables({ ...plain, ...secret });
  expect(made.maskCredentials(plain)).toEqual(plain);
  expect(new Set(Object.values(made.maskCredentials(secret)))).toEqual(new Set(["[masked]"]));
  expect(new Set(Object.values(made.maskAll({ ...plain, ...secret })))).toEqual(new Set(["[masked]"]));
});
