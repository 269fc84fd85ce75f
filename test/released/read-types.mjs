// Reads a build's declarations through the compiler, so that neither files nor the names of types matter.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { API, ModuleKind, ObjectFlags, ScriptTarget, SymbolFlags, TypeFlags } from "typescript/sync";
import { freeName, share, supplied } from "./shapes.mjs";

/** A generic type says nothing until it has its arguments, so this gives it each action's name. */
const PER_ACTION = `
import type { ActionName, CrewApi, Input, Output } from "ENTRY";
declare const api: CrewApi;
export declare const calls: { [Name in ActionName]: typeof api.call<Name> };
export type Inputs = { [Name in ActionName]: Input<Name> };
export type Outputs = { [Name in ActionName]: Output<Name> };
`;

/** The table of what the library of a built checkout exports. `folder` is for temporary files. */
export function readLibraryTypes(checkout, folder) {
  const entry = join(checkout, "dist/types/index.d.ts");
  if (!existsSync(entry)) throw new Error(`${entry} is missing. Run \`npm run build\`.`);
  const probe = join(folder, "actions.d.mts");
  writeFileSync(probe, PER_ACTION.replace("ENTRY", entry.replace(/d\.ts$/, "js")));
  return readTypes(checkout, [{ exports: entry, actions: probe }])[0];
}

/** One table for each group of declaration files, whose root has each file's exports under the file's key. */
export function readTypes(checkout, groups) {
  const api = new API({ cwd: checkout });
  try {
    const program = api.createProgram(groups.flatMap(Object.values), {
      strict: true,
      module: ModuleKind.NodeNext,
      target: ScriptTarget.ES2023,
      lib: ["lib.es2023.d.ts"],
      types: ["node"],
      typeRoots: [join(checkout, "node_modules/@types")],
    });
    return groups.map((files) => describeFiles(program.getProject().checker, files));
  } finally {
    api.close();
  }
}

function describeFiles(checker, files) {
  const table = new Map([["root", null]]);
  const described = new Map();

  function describe(type, hint) {
    if (type.isErrorType()) throw new Error(`The type of ${hint} does not resolve.`);
    if (!described.has(type.id)) described.set(type.id, describeNew(type, hint));
    const known = described.get(type.id);
    if (known.reserve) return known.reserve();
    return known;
  }

  function describeNew(type, hint) {
    if (type.flags & (TypeFlags.Any | TypeFlags.Unknown)) return "unknown";
    if (type.flags & TypeFlags.Instantiable && !type.isTemplateLiteralType()) {
      const constraint = type.isTypeParameter() && checker.getConstraintOfTypeParameter(type);
      // What a parameter allows is checked where it is given arguments.
      return constraint && !constraint.isUnionType() ? describe(constraint, hint) : "generic";
    }
    if (!(type.flags & (TypeFlags.Object | TypeFlags.UnionOrIntersection))) return checker.typeToString(type);
    const [alias, symbol] = [type.getAliasSymbol(), type.getSymbol()];
    const isNamed = symbol && symbol.flags & (SymbolFlags.Class | SymbolFlags.Interface);
    const name = (isNamed ? symbol.name : alias && !isForeign(alias) && alias.name) || hint;
    const all = (types) => types.map((one) => describe(one, name));

    if (alias && isForeign(alias, "pino")) return alias.name;
    if (checker.isTupleType(type))
      return { is: `Tuple${type.getTarget().fixedLength}`, of: all(checker.getTypeArguments(type)) };
    if (isNamed && isForeign(symbol)) {
      const given = type.objectFlags & ObjectFlags.Reference ? checker.getTypeArguments(type) : [];
      return given.length > 0 ? { is: name, of: given.map((one) => describe(one, hint)) } : name;
    }

    // A type that turns out to contain itself needs its name before it has its shape.
    let reserved;
    function reserve() {
      reserved ??= freeName(table, name);
      table.set(reserved, null);
      return `#${reserved}`;
    }
    described.set(type.id, { reserve });
    const shape = type.isUnionType() ? { or: all(type.getTypes()) } : describeObject(type, name);
    if (!reserved) return share(table, name, shape);
    table.set(reserved, shape);
    return `#${reserved}`;
  }

  function describeObject(type, name) {
    const shape = { has: {} };
    const properties = type.getProperties();
    const types = properties.length > 0 ? checker.getTypeOfSymbol(properties) : [];
    properties.forEach((property, index) => {
      if (/#private$/.test(property.name)) shape.sealed = true;
      else if (property.name !== "prototype") {
        // The name of a member that is a symbol ends in a number which differs from run to run.
        const key = property.name.replace(/@\d+$/, "");
        Object.assign(shape.has, member(key, types[index], property.flags & SymbolFlags.Optional, key));
      }
    });
    const [index] = type.getIndexInfos();
    if (index && !(index.valueType.flags & TypeFlags.Never)) shape.rest = describe(index.valueType, name);
    const signatures = { calls: type.getCallSignatures(), constructs: type.getConstructSignatures() };
    for (const [kind, list] of Object.entries(signatures)) {
      if (list.length > 0) shape[kind] = list.map((signature) => describeSignature(signature, name));
    }
    return shape;
  }

  function describeSignature(signature, name) {
    const parameters = signature.getParameters().map((parameter, index) => {
      const node = parameter.valueDeclaration?.resolve();
      const optional = node?.questionToken || node?.dotDotDotToken;
      return member(index, checker.getTypeOfSymbol(parameter), optional, parameter.name);
    });
    return { takes: { has: Object.assign({}, ...parameters) }, gives: describe(signature.getReturnType(), name) };
  }

  function member(key, type, optional, hint) {
    if (!optional) return { [key]: describe(type, hint) };
    const defined = type.isUnionType() ? type.getTypes().filter(({ flags }) => !(flags & TypeFlags.Undefined)) : [type];
    const shapes = defined.map((one) => describe(one, hint));
    return { [`${key}?`]: shapes.length === 1 ? shapes[0] : share(table, hint, { or: shapes }) };
  }

  function describeExports(file) {
    const has = {};
    for (const exported of checker.getExportsOfModule(checker.getSymbolOfSourceFile(file))) {
      const { name } = exported;
      const symbol = exported.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
      if (symbol.flags & SymbolFlags.Value) has[name] = describe(checker.getTypeOfSymbol(symbol), `typeof ${name}`);
      if (symbol.flags & SymbolFlags.Type) {
        has[`type ${name}`] = supplied("either", describe(checker.getDeclaredTypeOfSymbol(symbol), name));
      }
    }
    return { has };
  }

  const has = Object.entries(files).map(([key, file]) => [key, share(table, key, describeExports(file))]);
  return table.set("root", { has: Object.fromEntries(has) });
}

/** Declared by a package or by the language, and not by Crew. */
function isForeign(symbol, name = "") {
  return symbol.declarations.some(({ path }) => path.includes(`/node_modules/${name}`));
}
