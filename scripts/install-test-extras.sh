#!/bin/sh
# Installs the pinned packages that `npm run test:system` needs, each in its own folder under test/.
set -eu
cd "$(dirname "$0")/.."

node scripts/install-agent-clis.mjs
node scripts/install-temporal.mjs
npm ci --ignore-scripts --prefix test/registry
npm ci --ignore-scripts --prefix test/github
# Where no prebuilt driver can be downloaded it is compiled, which takes minutes if it is optimised.
CFLAGS=-O0 CXXFLAGS=-O0 JOBS=max npm ci --prefix test/released-driver
