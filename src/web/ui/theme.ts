import { stored } from "../data/cell.js";

/** `light`, `dark`, or empty for the system's choice. */
export const theme = stored("theme");

export function followTheme(): void {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const apply = () => {
    document.documentElement.dataset.theme = theme.value || (system.matches ? "dark" : "light");
  };
  theme.listen(apply);
  system.addEventListener("change", apply);
  apply();
}
