#!/usr/bin/env bash
set -euo pipefail

fail() {
  echo "::error title=Set up tfauth::$1"
  exit 1
}

download() {
  local version=${INPUT_VERSION#v} system processor name url folder expected actual
  [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.]+)?$ ]] || fail "version must be a release's number, such as 0.1.0."
  case $RUNNER_OS in Linux) system=linux ;; macOS) system=darwin ;; *) system=windows ;; esac
  case $RUNNER_ARCH in X64) processor=amd64 ;; ARM64) processor=arm64 ;; *) processor=$RUNNER_ARCH ;; esac
  name=tfauth-$version-$system-$processor
  url=$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version/$name.tar.gz
  folder=$(mktemp -d "$RUNNER_TEMP/tfauth-XXXXXX")
  cd "$folder"
  curl --fail --silent --show-error --location --retry 3 --fail-early --remote-name-all "$url" "$url.sha256" ||
    fail "cannot download $url. Check that the release is public and has this archive, or leave out version."

  read -r expected _ <"$name.tar.gz.sha256" || true
  if command -v sha256sum >/dev/null; then actual=$(sha256sum "$name.tar.gz"); else actual=$(shasum -a 256 "$name.tar.gz"); fi
  [ "${actual%% *}" = "$expected" ] || fail "$name.tar.gz does not match its SHA-256, so it was not unpacked. Run the job again."
  tar -xzf "$name.tar.gz"
  "$name/tfauth" --help >/dev/null ||
    fail "$name does not run on this system. On Linux it needs glibc 2.28, which Alpine lacks. Leave out version to build tfauth with the job's Node."
  echo "$folder/$name" >>"$GITHUB_PATH"
}

build() {
  # A copy, because the action may lie in the job's own checkout.
  local copy=$RUNNER_TEMP/tfauth-build prefix=$RUNNER_TEMP/tfauth
  command -v npm >/dev/null || fail "building tfauth needs Node 20 or later. Give version to download a release, or set up Node first."
  mkdir -p "$copy"
  cd "$GITHUB_ACTION_PATH/../../.."
  cp -R bin docs scripts src package.json package-lock.json tsconfig.json LICENSE "$copy"

  cd "$copy"
  npm ci --include=dev --ignore-scripts
  # Packing builds tfauth, and must do so where the job has turned scripts off.
  npm pack --silent --ignore-scripts=false
  npm install --global --ignore-scripts --prefix "$prefix" ./tfauth-*.tgz
  if [ "${RUNNER_OS:-}" = Windows ]; then echo "$prefix"; else echo "$prefix/bin"; fi >>"$GITHUB_PATH"
}

role=${INPUT_AWS_ROLE:-}
# A line break in the value would set further variables.
[[ -z $role || $role =~ ^arn:[a-z-]+:iam::[0-9]{12}:role/[[:graph:]]+$ ]] ||
  fail "aws-role must be a role's ARN, such as arn:aws:iam::111122223333:role/deploy."
if [ -n "${INPUT_VERSION:-}" ]; then download; else build; fi
if [ -n "$role" ]; then echo "TFAUTH_AWS_ROLE=$role" >>"$GITHUB_ENV"; fi
