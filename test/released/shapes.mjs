// One notation for types, JSON schemas and command lines, and the rules by which one may change. A shape is:
//   "string", "null", '"done"', "3"   a primitive or a literal
//   "#Name"                           the shape of that name in the same table
//   { or: [...] }                     any one of these
//   { is: "Promise", of: [...] }      a type that is not Crew's, with its arguments
//   { is: "string", limits: {...} }   a primitive with limits, in JSON Schema's words
//   { has: { a, "b?" }, rest, calls, constructs, sealed }
//                                     an object: its members, what any other key holds, its signatures (each
//                                     `{ takes, gives }`), and whether it has private members
// A table is a Map of shapes by name. Names only label the messages: they are never compared.

/** Objects that a program gets from Crew and hands back. It builds none, so they may gain required members. */
const MADE_BY_CREW = ["#StepContext", "#Agent", "#TaskWorktree"];

/** Who supplies a value: "in" is the caller and "out" is Crew. "either" is for a type that is only named. */
const OPPOSITE = { in: "out", out: "in", either: "either" };

/** Adds a shape to a table and returns a reference to it. A short one stays in place, and equal ones are shared. */
export function share(table, name, shape) {
  const text = JSON.stringify(shape);
  if (text.length < 100) return shape;
  for (const [known, other] of table) if (JSON.stringify(other) === text) return `#${known}`;
  const free = freeName(table, name);
  table.set(free, shape);
  return `#${free}`;
}

export function freeName(table, name) {
  let free = name;
  for (let count = 2; table.has(free); count++) free = `${name}${count}`;
  return free;
}

export const formatTable = (table) => [...table].map((entry) => `${JSON.stringify(entry)}\n`).join("");
export const parseTable = (text) => new Map(text.match(/.+/g).map((line) => JSON.parse(line)));

/** What a user of `released` would lose with `current`, a sentence each. Both tables begin at their shape "root". */
export function losses(released, current) {
  const results = new Map();

  /** Returns `[path, problem, origin]` for each problem. One that many paths lead to is given once. */
  function compare(before, after, way) {
    const key = JSON.stringify([before, after, way]);
    if (!results.has(key)) {
      // A shape that contains itself is taken to hold while it is being compared.
      results.set(key, []);
      const found = compareChoices(before, after, way).sort(([a], [b]) => b.length - a.length);
      const unique = new Map(
        found.map(([path, problem, origin = key + path + problem]) => [origin, [path, problem, origin]]),
      );
      results.set(key, [...unique.values()]);
    }
    return results.get(key);
  }

  function compareChoices(before, after, way) {
    const [olds, news] = [choices(released, before), choices(current, after)];
    if (way !== "in" && olds.some((one) => one === "unknown" || one === "void")) return [];
    if (way !== "out" && news.some((one) => one === "unknown" || one === "void")) return [];
    if (olds.length === 1 && news.length === 1) return compareOne(olds[0], news[0], way);
    // A result that is no longer null breaks nobody, but a missing choice breaks the code that tests for it.
    const kept = way === "in" ? olds : olds.filter((one) => one !== "null" && one !== "undefined");
    const lost = kept.flatMap((one) => closest(news, (other) => compareOne(one, other, way), `lost ${label(one)}`));
    if (way !== "out" || lost.length > 0) return lost;
    return news.flatMap((one) => closest(olds, (other) => compareOne(other, one, way), `may now be ${label(one)}`));
  }

  function compareOne(before, after, way) {
    const [old, now] = [resolve(released, before), resolve(current, after)];
    if (old.has && now.has) {
      if (way !== "in" || !(old.sealed || MADE_BY_CREW.includes(before))) return compareObjects(old, now, way);
      // It must be asked for as it is handed out, or in part.
      const asked = Object.entries(old.has).filter(([key]) => key in now.has);
      const isPart = asked.length === Object.keys(now.has).length;
      return compareObjects(isPart ? { has: Object.fromEntries(asked) } : old, now, "out");
    }
    const [narrow, wide] = way === "out" ? [now, old] : [old, now];
    if (!old.is || !now.is || (old.is !== now.is && !covers(wide.is, narrow.is))) {
      return [["", `was ${label(before)} and is ${label(after)}`]];
    }
    return [
      ...(way === "in" ? tightened(old.limits, now.limits) : []),
      ...(old.of ?? []).flatMap((one, index) => under(`<${index}>`, compare(one, now.of?.[index] ?? "never", way))),
    ];
  }

  function compareObjects(old, now, way) {
    const [olds, news] = [members(old), members(now)];
    const found = [];
    for (const [name, member] of olds) {
      const match = news.get(name);
      const path = `.${name}`;
      if (!match) found.push([path, "is gone"]);
      else if (way === "in" && member.optional && !match.optional) found.push([path, "is now required"]);
      else if (way === "out" && !member.optional && match.optional) found.push([path, "may now be missing"]);
      else found.push(...under(path, compare(member.shape, match.shape, member.way ?? way)));
    }
    for (const [name, member] of way === "in" ? news : []) {
      if (olds.has(name)) continue;
      if (!member.optional) found.push([`.${name}`, "is new and required"]);
      else if (old.rest) found.push(...under(`.${name}`, compare(old.rest, member.shape, way)));
    }
    if (old.rest) found.push(...under("[key]", now.rest ? compare(old.rest, now.rest, way) : [["", "is gone"]]));
    if (way === "in" && now.sealed && !old.sealed) found.push(["", "now has private members"]);
    for (const kind of ["calls", "constructs"]) {
      for (const { takes, gives } of old[kind] ?? []) {
        const differences = (other) => [
          ...under("(parameters)", compare(takes, other.takes, OPPOSITE[way])),
          ...under("()", compare(gives, other.gives, way)),
        ];
        found.push(...closest(now[kind] ?? [], differences, "can no longer be called"));
      }
    }
    return found;
  }

  const found = compare("#root", "#root", "out").map(([path, problem]) => `${path.slice(1)} ${problem}`);
  return [...new Set(found)].sort();
}

/** Fixes who supplies a member, whoever supplies the object that has it. */
export const supplied = (way, shape) => ({ way, shape });

function members({ has }) {
  return new Map(
    Object.entries(has).map(([key, value]) => [
      key.replace(/\?$/, ""),
      { optional: key.endsWith("?"), ...(value.way ? value : { shape: value }) },
    ]),
  );
}

function resolve(table, shape) {
  if (typeof shape !== "string") return shape;
  return shape.startsWith("#") ? resolve(table, table.get(shape.slice(1))) : { is: shape };
}

function choices(table, shape) {
  return resolve(table, shape).or?.flatMap((one) => choices(table, one)) ?? [shape];
}

/** Nothing if a candidate fits, else the problems of the one that is most alike. */
function closest(candidates, problemsOf, otherwise) {
  const isAlike = (problems) => !problems.some(([path, text]) => /^(\.(kind|type))?$/.test(path) && /^was /.test(text));
  const alike = candidates.map(problemsOf).filter(isAlike);
  return alike.sort((a, b) => a.length - b.length)[0] ?? [["", otherwise]];
}

function covers(wide, narrow) {
  if (wide === "string") return /^["`]/.test(narrow);
  if (wide === "number") return /^(-?\d|integer$)/.test(narrow);
  return wide === "ReadonlyArray" && narrow === "Array";
}

/** Whether one pattern accepts all that another does cannot be told, so any other pattern counts as tighter. */
function tightened(before = {}, after = {}) {
  return Object.entries(after).flatMap(([name, value]) => {
    const old = before[name];
    const holds = /max/i.test(name) ? value >= old : /min/i.test(name) ? value <= old : value === old;
    return holds ? [] : [["", `has ${name} ${value}, and had ${old ?? "none"}`]];
  });
}

const under = (prefix, problems) => problems.map(([path, ...rest]) => [prefix + path, ...rest]);
const label = (shape) => (typeof shape === "string" ? shape : (shape.is ?? JSON.stringify(shape).slice(0, 80)));
