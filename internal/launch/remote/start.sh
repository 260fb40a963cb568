# This runs on the host in any POSIX sh, after script.go has set the ry_ variables that it reads.
# Files are named in redirections and builtins only, to keep their paths off command lines.

say() { printf '\n@railyard %s\n' "$1" 2>/dev/null; }

fail() {
	printf '%s\n' "$1" >&2
	exit 1
}

clean() {
	trap '' HUP INT QUIT PIPE TERM
	[ -z "$ry_dir" ] || rm -rf "$ry_dir"
	ry_dir=
}

runnable() { [ -f "$1" ] && [ -x "$1" ]; }

# holds PATH SUM
holds() {
	[ -f "$1" ] && [ -r "$1" ] || return 1
	case $($ry_hash <"$1") in "$2"*) return 0 ;; esac
	return 1
}

# fetch WHAT NAME SIZE SUM leaves the path of the copy in ry_copy.
fetch() {
	ry_tmp=${TMPDIR:-/tmp}
	case $ry_tmp in /*) ;; *) ry_tmp=$PWD/$ry_tmp ;; esac
	ry_advice="set TMPDIR on that host to another directory, or put $1 at the same path as here"
	[ -n "$ry_dir" ] || ry_dir=$(mktemp -d "$ry_tmp/railyard.XXXXXXXXXX") ||
		fail "cannot make a directory in $ry_tmp: $ry_advice"
	mkdir "$ry_dir/$1" || fail "cannot make a directory in $ry_tmp: $ry_advice"
	ry_copy=$ry_dir/$1/$2
	say "send-$1"
	head -c "$3" >"$ry_copy" || fail "cannot write $3 bytes to $ry_tmp, which may be full: $ry_advice"
	holds "$ry_copy" "$4" || fail "the copy of $1 has the wrong SHA-256: if it was rebuilt just now, try again"
	chmod -R u+x "$ry_dir/$1" && runnable "$ry_copy" || fail "$ry_tmp is mounted noexec: $ry_advice"
}

ry_dir=
trap clean EXIT
trap 'exit 1' HUP INT QUIT PIPE TERM
say hello >&2
say hello

ry_here=$(uname -sm)
if [ "$ry_here" != "$ry_system" ]; then
	ry_differs="it is $ry_here and this machine is $ry_system, so nothing can be copied"
	ry_self=$(command -v railyard) || fail "$ry_differs: install railyard in the PATH that ssh gets there"
	[ -z "$ry_program" ] || runnable "$ry_program" || fail "$ry_differs: build the program there as $ry_program"
else
	if command -v sha256sum >/dev/null; then
		ry_hash=sha256sum
	elif command -v shasum >/dev/null; then
		ry_hash='shasum -a 256'
	else
		fail "it has neither sha256sum nor shasum: install one of them"
	fi
	if ! { runnable "$ry_self" && holds "$ry_self" "$ry_self_sum"; }; then
		fetch railyard railyard "$ry_self_size" "$ry_self_sum"
		ry_self=$ry_copy
	fi
	if [ -n "$ry_program" ] && ! { runnable "$ry_program" && holds "$ry_program" "$ry_program_sum"; }; then
		fetch program "${ry_program##*/}" "$ry_program_size" "$ry_program_sum"
		ry_program=$ry_copy
	fi
fi

say run
printf '%s\000' "$ry_program" 2>/dev/null
say run >&2
# From here on the shell outlasts every signal that it can, in order to clean up after railyard.
# It catches them, because railyard and its ranks would inherit the ignoring of them.
trap : HUP INT QUIT PIPE TERM
"$ry_self" "$ry_subcommand"
ry_code=$?
clean
say "exit $ry_code"
exit "$ry_code"
