import { childEnvironment, type Environment } from "../system/environment.js";

/** What git needs to know who the user is, and to reach their keys and credential helpers. */
const FOR_GIT =
  /^(GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)|GIT_CONFIG_(GLOBAL|SYSTEM|NOSYSTEM|COUNT|KEY_\d+|VALUE_\d+)|GIT_SSH(_COMMAND|_VARIANT)?|GIT_SSL_\w+|GIT_(EXEC_PATH|PROXY_COMMAND|ALLOW_PROTOCOL|LFS_SKIP_SMUDGE)|SSH_AUTH_SOCK|GNUPGHOME|EMAIL|DBUS_SESSION_BUS_ADDRESS|GH_CONFIG_DIR|GCM_\w+|KRB5CCNAME)$/;

/** These would point git at another repository than the one that Crew names. */
const REDIRECTS = /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|OBJECT_DIRECTORY|NAMESPACE|CEILING_DIRECTORIES)$/;

const UNATTENDED: Environment = {
  GIT_TERMINAL_PROMPT: "0",
  GIT_EDITOR: ":",
  GIT_SEQUENCE_EDITOR: ":",
  GIT_MERGE_AUTOEDIT: "no",
  GCM_INTERACTIVE: "never",
  // With these ssh asks a program that says no, and never the terminal.
  SSH_ASKPASS: "false",
  SSH_ASKPASS_REQUIRE: "force",
  GIT_OPTIONAL_LOCKS: "0",
};

export function gitEnvironment(projectEnv: Environment): Environment {
  const inherited = childEnvironment(Object.keys(process.env).filter((name) => FOR_GIT.test(name)));
  const given = Object.entries(projectEnv).filter(([name]) => !REDIRECTS.test(name));
  return { GIT_ASKPASS: "", ...inherited, ...Object.fromEntries(given), ...UNATTENDED };
}

/** Fills in only the parts of an identity that the user has not set. */
export function fallbackIdentity(config: ReadonlyMap<string, string>, env: Environment): Environment {
  const identity: Environment = {};
  for (const role of ["author", "committer"]) {
    for (const [part, fallback] of Object.entries({ name: "Crew", email: env.EMAIL || "crew@localhost" })) {
      const variable = `GIT_${role}_${part}`.toUpperCase();
      if (!(env[variable] || config.get(`${role}.${part}`) || config.get(`user.${part}`)))
        identity[variable] = fallback;
    }
  }
  return identity;
}
