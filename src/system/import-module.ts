/**
 * Imports a module whose URL is known only at run time. The bundle's chunks cannot use `import()`, so scripts/build.mjs
 * replaces this file.
 */
export function importModule(url: string): Promise<unknown> {
  return import(url);
}
