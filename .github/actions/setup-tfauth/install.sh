#!/usr/bin/env bash
set -euo pipefail

# A copy, because the action may lie in the job's own checkout.
build="$RUNNER_TEMP/tfauth-build"
prefix="$RUNNER_TEMP/tfauth"
mkdir -p "$build"
cd "$GITHUB_ACTION_PATH/../../.."
cp -R bin docs scripts src package.json package-lock.json tsconfig.json LICENSE "$build"

cd "$build"
npm ci --include=dev --ignore-scripts
# Packing builds tfauth, and must do so where the job has turned scripts off.
npm pack --silent --ignore-scripts=false
npm install --global --ignore-scripts --prefix "$prefix" ./tfauth-*.tgz

if [ "${RUNNER_OS:-}" = Windows ]; then echo "$prefix"; else echo "$prefix/bin"; fi >>"$GITHUB_PATH"
