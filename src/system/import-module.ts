/** Imports a module whose address is known only at run time. The bundle has no other way to: see scripts/build.mjs. */
export function importModule(url: string): Promise<unknown> {
  return import(url);
}
