#!/usr/bin/env bash
# Unpacks arm64 packages of a Debian release into a folder, from this system's Debian mirror.
# Usage: scripts/fetch-arm64.sh RELEASE FOLDER PACKAGE...
set -euo pipefail
release=$1
folder=$(realpath -m "$2")
[[ ! -d $folder ]] || exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# apt with its own sources, lists and cache, so that it needs no root and leaves the system as it is.
private_apt() {
  apt-get -qq -c "$work/no-hooks.conf" -oAPT::Architecture=arm64 -oAPT::Architectures=arm64 \
    -oDir::Etc::SourceList="$work/sources.list" -oDir::Etc::SourceParts=- -oDir::State::Lists="$work/lists" \
    -oDir::State::status=/dev/null -oDir::Cache="$work" -oAcquire::Languages=none -oAPT::Sandbox::User="$(id -un)" "$@"
}

# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -E '/debian/?$' | sed -n 1p) || {
  echo "${0##*/}: this system's apt has no Debian mirror to fetch ${*:3} from" >&2
  exit 2
}
echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$work/sources.list"
mkdir -p "$work/lists/partial" "${folder%/*}"
# The system's update hooks refresh and clean the system's own caches.
printf '#clear APT::Update::%s;\n' Pre-Invoke Post-Invoke Post-Invoke-Success >"$work/no-hooks.conf"
private_apt update
(cd "$work" && private_apt download "${@:3}")
for package in "$work"/*.deb; do dpkg-deb --extract "$package" "$work/root"; done
mv "$work/root" "$folder"
