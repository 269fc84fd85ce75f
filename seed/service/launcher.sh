#!/bin/sh
# Runs Crew for the home that holds this file: its active release, or else the installed package.
# `crew service install` and `crew release deploy` write it, so edit service.env and not this.
CREW_HOME=$(cd -P "${0%/*}/.." && pwd) || exit 1
export CREW_HOME
if [ -f "$CREW_HOME/service.env" ]; then
  set -a
  . "$CREW_HOME/service.env"
  set +a
fi

# Releases are managed from outside them, so that a bad one cannot stand in the way of a rollback.
if [ "$1" = release ]; then order="manager current"; else order="current manager"; fi
package=
for link in $order; do
  if [ -z "$package" ] && [ -f "$CREW_HOME/$link/dist/crew.js" ]; then package=$CREW_HOME/$link; fi
done
if [ -z "$package" ]; then
  echo "The Crew that $CREW_HOME/manager names is gone. Install Crew again, then run: crew service install" >&2
  exit 1
fi

# Take the first Node that can run the package. It must be 20.20 or later, and an older release that depends on
# better-sqlite3 also needs the major version that its module was built for. The last pattern finds what a version
# manager has installed beside a Node that it removed.
can_run='const [major, minor] = process.versions.node.split(".");
if (major * 1000 + +minor < 20020) process.exit(1);
const load = require("module").createRequire(require("fs").realpathSync(process.argv[1]));
if (load("./package.json").dependencies?.["better-sqlite3"]) new (load("better-sqlite3"))(":memory:");'
node=
for candidate in "$CREW_NODE" "$(command -v node)" "${CREW_NODE%/*/bin/node}"/*[0-9]/bin/node; do
  [ -f "$candidate" ] && [ -x "$candidate" ] || continue
  if "$candidate" -e "$can_run" "$package/package.json" 2>/dev/null; then
    node=$candidate
    break
  fi
  # If none can, Crew itself says why.
  node=${node:-$candidate}
done
if [ -z "$node" ]; then
  echo "There is no Node at $CREW_NODE or on the PATH $PATH. Install Node, then run: crew service install" >&2
  exit 1
fi
# Agents and a project's commands need a Node too.
command -v node >/dev/null || PATH=$PATH:${node%/*}

exec "$node" "$package/dist/crew.js" "$@"
