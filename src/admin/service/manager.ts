import type { UnitFile } from "./units.js";

export interface ServiceState {
  running: boolean;
  /** In the init system's own words. */
  detail: string;
}

/** One init system's hold on one service. Stopping it never ends a worker. */
export interface Manager {
  /** Writes the files, enables the service and starts it afresh. */
  install(files: readonly UnitFile[]): Promise<void>;
  uninstall(files: readonly UnitFile[]): Promise<void>;
  start(): Promise<void>;
  stop(): Promise<void>;
  restart(): Promise<void>;
  state(): Promise<ServiceState>;
  /** The command that keeps the service running after a logout, if that is off. */
  lingerFix(): Promise<string | undefined>;
  logsCommand(lines: number, follow: boolean): [string, ...string[]];
}
