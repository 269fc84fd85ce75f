import { render } from "preact";
import { signInFromLink } from "./data/api.js";
import { startLive } from "./data/live.js";
import { route } from "./data/route.js";
import { App } from "./shell/app.js";
import { followTheme } from "./ui/theme.js";

followTheme();
await signInFromLink();
// A link pasted into an open tab changes only the fragment, and loads nothing.
route.listen(signInFromLink);
startLive();
render(<App />, document.body.appendChild(document.createElement("div")));
