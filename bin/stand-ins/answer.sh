# What a missing token program does in a guarded run; see src/live/stand-ins/path.ts.
name=${0##*/}
# A provisioner may have added the real program's folder to the PATH, after this one.
real=$(command -v "$name") && [ -x "$real" ] && ! [ "$real" -ef "$0" ] && exec "$real" "$@"
unset NODE_OPTIONS NODE_ICU_DATA NODE_V8_COVERAGE OPENSSL_CONF
exec "$TFAUTH_NODE" "$TFAUTH_ENTRY" stand-in "$name" "$@"
