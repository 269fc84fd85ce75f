import { useEffect, useErrorBoundary, useRef } from "preact/hooks";
import { messageOf } from "../data/api.js";
import { activity, cards } from "../data/board.js";
import { useCell } from "../data/cell.js";
import { connection } from "../data/live.js";
import { partsOf, route } from "../data/route.js";
import { proof } from "../data/session.js";
import { InboxPage } from "../inbox/page.js";
import { BoardPage } from "../kanban/page.js";
import { OverviewPage } from "../overview/page.js";
import { SettingsPage } from "../preferences/page.js";
import { TaskPage } from "../task/page.js";
import { toast } from "../ui/action.js";
import { dialog } from "../ui/dialog.js";
import { Icon } from "../ui/icon.js";
import { Loading, Problem } from "../ui/states.js";
import { useShortcuts } from "./shortcuts.js";
import { Sidebar } from "./sidebar.js";
import { SignedOut } from "./signed-out.js";

export function App() {
  return useCell(proof) ? <Frame /> : <SignedOut />;
}

function Frame() {
  const [page = "inbox", id = "", tab] = partsOf(useCell(route));
  const main = useRef<HTMLElement>(null);
  useShortcuts();
  // A keyboard or a screen reader goes on from the new page, and not from the link that led there.
  useEffect(() => {
    if (!main.current?.contains(document.activeElement)) main.current?.focus();
  }, [page, id]);
  return (
    <div class="frame">
      <Sidebar page={page} />
      <main ref={main} tabIndex={-1}>
        <ConnectionNotice />
        <View key={page === "task" ? id : page} page={page} id={id} tab={tab} />
      </main>
      <Overlays />
    </div>
  );
}

function View({ page, id, tab }: { page: string; id: string; tab: string | undefined }) {
  const [failure] = useErrorBoundary();
  const loaded = [useCell(cards), useCell(activity)].every(Boolean);
  if (failure) return <Problem text={`This page could not be drawn: ${messageOf(failure)}. Reload it.`} />;
  if (!loaded) return <Loading />;
  switch (page) {
    case "board":
      return <BoardPage />;
    case "task":
      return <TaskPage id={id} tab={tab} />;
    case "overview":
      return <OverviewPage />;
    case "settings":
      return <SettingsPage project={id} part={tab} />;
    default:
      return <InboxPage />;
  }
}

function ConnectionNotice() {
  if (useCell(connection) !== "lost") return null;
  return (
    <p class="offline" role="alert">
      <Icon name="warning" />
      <span>
        <strong>The connection to Crew is lost.</strong> What you see may be out of date. It reconnects by itself once
        the daemon runs.
      </span>
    </p>
  );
}

function Overlays() {
  const shown = useCell(toast);
  return (
    <>
      {useCell(dialog)}
      <div class="toasts" role="status">
        {shown && (
          <p class="toast">
            <Icon name="done" tone="good" />
            {shown.text}
            {shown.link && <a href={shown.link}>Open</a>}
          </p>
        )}
      </div>
    </>
  );
}
