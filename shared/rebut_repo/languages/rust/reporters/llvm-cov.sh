# Usage: llvm-cov.sh REPORT COMMAND. The report holds Cargo's messages, which name the programs that it built.
here=$(dirname "$0")
major=$(rustc -vV | sed -n 's/^LLVM version: \([0-9]*\).*/\1/p')
for tool in "$(rustc --print target-libdir)/../bin/llvm-cov" "llvm-cov-$major" llvm-cov ""; do
  [ -n "$tool" ] || exec bash -c "$2"
  "$tool" --version 2>/dev/null | grep -q "version $major\." && break
done

# Only the workspace is instrumented, so that fetched crates are not built again.
printf '#!/bin/sh\nexec "$@" -C instrument-coverage\n' >"$here/rustc" && chmod +x "$here/rustc"
RUSTC_WORKSPACE_WRAPPER=$here/rustc LLVM_PROFILE_FILE=$here/%m.profraw bash -c "$2"
status=$?
mapfile -t programs < <(sed -n 's/^{"reason":.*"executable":"\([^"]*\)".*/-object=\1/p' "$1" | sort -u)
{
  "${tool/llvm-cov/llvm-profdata}" merge -sparse "$here"/*.profraw -o "$here/merged" &&
    "$tool" export -format=lcov -instr-profile="$here/merged" "${programs[@]}" >"$here/lcov" && mv "$here/lcov" "$here/log"
} >/dev/null 2>&1
exit $status
