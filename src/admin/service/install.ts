import { existsSync, rmSync } from "node:fs";
import type { Home } from "../../settings/home.js";
import { writeFileAtomic } from "../../system/files.js";
import { installedService, type Service, serviceFile } from "./definition.js";
import { launchd } from "./launchd.js";
import { writeLauncher } from "./launcher-script.js";
import type { Manager } from "./manager.js";
import { systemd } from "./systemd.js";
import { unitFiles } from "./units.js";

export function managerOf(home: Home, service: Service): Manager {
  return service.manager === "systemd" ? systemd(service) : launchd(home, service);
}

/** A home has one service, so an earlier one of any kind goes first. */
export async function installService(home: Home, service: Service): Promise<void> {
  const earlier = installedService(home);
  if (earlier) await uninstallService(home, earlier);
  writeLauncher(home);
  // Recorded first, so that whatever a failure leaves behind can be uninstalled.
  writeFileAtomic(serviceFile(home), `${JSON.stringify(service, null, 2)}\n`);
  const files = unitFiles(home, service);
  try {
    await managerOf(home, service).install(files);
  } finally {
    if (!files.some(({ path }) => existsSync(path))) rmSync(serviceFile(home));
  }
}

export async function uninstallService(home: Home, service: Service): Promise<void> {
  await managerOf(home, service).uninstall(unitFiles(home, service));
  rmSync(serviceFile(home), { force: true });
}
