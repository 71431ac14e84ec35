#!/usr/bin/env bats
# Installation, the manual, the demo, and the project's own checks.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common

@test "make install honours PREFIX and DESTDIR" {
	MAKEFLAGS='' make -C "$ROOT" --old-file="$STACKPMP" install PROGRAM="$STACKPMP" \
		DESTDIR="$PWD/staging area" PREFIX=/opt/tools
	cmp "$ROOT/man/stackpmp.1" "staging area/opt/tools/share/man/man1/stackpmp.1"
	expect_status 0 "staging area/opt/tools/bin/stackpmp" --version
}

# usage: options_of [COMMAND]
options_of() {
	stackpmp "$@" --help | grep -v '^  \$ ' | grep -oP '(?<![\w-])--?[a-z][a-z-]*' | sort -u
}

# usage: assert_in_page PAGE OPTION...
assert_in_page() {
	local option manual

	manual=$(mandoc -Tascii -Owidth=1000 "$ROOT/man/$1.1" | sed 's/.\x08//g')
	assert_matches "$manual" SYNOPSIS
	for option in "${@:2}"; do
		grep -qP -- "(?<![\w-])$option(?![\w-])" <<<"$manual" || fail "$option is not in $1(1)"
	done
}

# The options that a command shares with the plain snapshot stand once, in stackpmp(1).
@test "every option in --help is in its own command's man page" {
	local shared own commands command

	mapfile -t shared < <(options_of)
	assert_matches "${shared[*]}" '--save-samples'
	assert_in_page stackpmp "${shared[@]}"
	commands=$(stackpmp --help | grep -oP '^ +stackpmp \K[a-z]+' | sort -u)
	assert_matches "$commands" record
	for command in $commands; do
		mapfile -t own < <(comm -13 <(options_of) <(options_of "$command"))
		assert_in_page "stackpmp-$command" "${own[@]}"
	done
}

@test "--help begins with five examples, whose options their commands take" {
	local examples example words

	mapfile -t examples < <(stackpmp --help | head -n 6 | grep -oP '^  \$ stackpmp \K.*?(?=  )')
	assert_equal "${#examples[@]}" 5
	for example in "${examples[@]}"; do
		read -ra words <<<"$example"
		# Words are read in order, so a wrong one is refused before the last is answered.
		expect_status 0 stackpmp "${words[@]}" --version
	done
	expect_status 2 stackpmp record --trigger 20:MDL_wait --version
}

# usage: anchors_of PAGE   As GitHub makes them from headings.
anchors_of() {
	sed -nE '/^#+ / { s/^#+ //; s/[^[:alnum:] _-]//g; s/ /-/g; s/.*/\L&/p }' "$1"
}

@test "every link in the manual, and every page that the sources name, exists" {
	local page link file count=0

	cd "$ROOT"
	for page in README.md docs/*.md; do
		while read -r link; do
			file=${link%#*}
			file=${page%"${page##*/}"}${file:-${page##*/}}
			[[ -e $file ]] || fail "$page: no $link"
			[[ $link != *'#'* ]] || grep -qxF -- "${link#*#}" <(anchors_of "$file") ||
				fail "$page: no heading for $link"
			count=$((count + 1))
		done < <(grep -oP '\]\(\K[^):]+(?=\))' "$page")
	done
	((count > 20))
	while read -r file; do
		[[ -e $file ]] || fail "the sources name $file"
	done < <(grep -rhoIE 'docs/[a-z-]+\.md' base capture cmd man packaging samples summarize unwind)
}

@test "assert_whole_stacks fails on empty output and on a cut stack" {
	output='      1 poll,main' assert_whole_stacks
	if output='' assert_whole_stacks || output='      1 poll,[truncated]' assert_whole_stacks; then
		fail "it passed"
	fi
}

@test "the demo shows the stalled workers" {
	require_pid_namespace
	expect_status 0 unshare --fork --pid --mount-proc "$ROOT/tests/scripts/demo" "$STACKPMP" \
		"$TARGETS/stalled"
	assert_samples 12 'update_balance\('
	assert_matches "$output" '13 of 19 threads wait, all behind thread [0-9]+ "flusher"'
}

# usage: check_include FOLDER HEADER
check_include() {
	mkdir -p "$1"
	echo "#include $2" >"$1/file.c"
	"$ROOT/tests/scripts/check-includes" "$1/file.c"
}

@test "lint enforces the include rule" {
	expect_status 0 check_include unwind/walk '"samples/profile.h"'
	expect_status 0 check_include unwind/walk '<elfutils/libdw.h>'
	expect_status 0 check_include cmd '"summarize/filter.h"'
	expect_status 1 check_include unwind '"summarize/filter.h"'
	expect_status 1 check_include summarize '<unwind/binary.h>'
	expect_status 1 check_include base '"base/../cmd/options.h"'
	expect_status 1 check_include samples '<zstd.h>'
	expect_status 1 check_include summarize '<lzma.h>'
	expect_status 1 check_include base '<ncursesw/curses.h>'
}

# usage: check_includes FILE=HEADER...
check_includes() {
	local pair

	for pair; do
		mkdir -p "$(dirname "${pair%=*}")"
		echo "#include \"${pair#*=}\"" >"${pair%=*}"
	done
	"$ROOT/tests/scripts/check-includes" "${@%=*}"
}

@test "lint finds circles of includes at every depth" {
	expect_status 1 check_include capture/process '"summarize/filter.h"'
	expect_status 1 check_include unwind/walk '"capture/process/task.h"'
	expect_status 0 check_includes cmd/s/a/x.c=cmd/s/b/x.h cmd/s/b/y.c=cmd/s/c/x.h
	expect_status 1 check_includes cmd/s/a/x.c=cmd/s/b/x.h cmd/s/b/y.c=cmd/s/a/z.h
	assert_matches "$stderr" 'these folders include each other'
	expect_status 1 check_includes capture/a/x.c=capture/b/x.h capture/b/deep/y.c=capture/c/x.h \
		capture/c/y.c=capture/a/deep/z.h
	expect_status 1 check_includes base/x.c=base/y.h base/y.c=base/x.h
	assert_matches "$stderr" 'these modules include each other:.*base/x'
	expect_status 1 check_includes base/x.c=base/a/y.h base/a/y.c=base/z.h base/z.c=base/x.h
}

@test "the test runner counts crashes and sanitizer reports as failures" {
	# shellcheck disable=SC2016 # the script expands it
	printf '#!/bin/sh\necho "ok 1"; echo "ok 2 # skip"; echo x >"${ASAN_OPTIONS#*=}.1"; exit 9\n' >fake
	chmod +x fake
	ALLOWED_SKIPS='' expect_status 1 "$ROOT/tests/scripts/run-tests" ./fake
	assert_equal "${lines[-1]}" "1 passed, 2 failed, 1 skipped"
}

@test "the test runner fails on a skipped test that is not on its list" {
	printf '#!/bin/sh\necho "ok 1 a # skip no comet"; echo "not ok 2 # SKIP b"; echo "ok 3 c"\n' >fake
	chmod +x fake
	printf '# skip\n\nskip no comet$\n' >list
	ALLOWED_SKIPS=list expect_status 1 "$ROOT/tests/scripts/run-tests" ./fake
	assert_matches "$output" 'may not be skipped: not ok 2 # SKIP b'
	assert_equal "${lines[-1]}" "1 passed, 1 failed, 1 skipped"
	echo 'SKIP b$' >>list
	ALLOWED_SKIPS=list expect_status 0 "$ROOT/tests/scripts/run-tests" ./fake
	assert_equal "${lines[-1]}" "1 passed, 0 failed, 2 skipped"
}
