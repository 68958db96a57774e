#!/usr/bin/env bash
# Makes bubblewrap work on a Debian or Ubuntu runner. It changes nothing where bubblewrap works already.
set -euo pipefail

as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo --non-interactive "$@"; fi; }
works() { bwrap --unshare-all --ro-bind / / --proc /proc true; }

if [ "${REBUT_SANDBOX:-}" = none ]; then exit; fi

if ! command -v bwrap >/dev/null; then
  as_root apt-get update -qq
  as_root apt-get install -qq --yes --no-install-recommends bubblewrap
fi

# Since 24.04, Ubuntu lets a program make user namespaces only if its AppArmor profile says so. This profile is for
# bubblewrap alone, and is loaded into the kernel without being saved.
if ! works 2>/dev/null && [ "$(sysctl -n kernel.apparmor_restrict_unprivileged_userns 2>/dev/null)" = 1 ]; then
  as_root apparmor_parser --replace --skip-cache <<PROFILE
abi <abi/4.0>,
profile rebut-bwrap $(realpath "$(command -v bwrap)") flags=(unconfined) {
  userns,
}
PROFILE
fi

if ! works; then
  echo "rebut: bubblewrap cannot make user namespaces on this runner. See 'The sandbox' in Rebut's docs/ci.md." >&2
  exit 2
fi
