#!/usr/bin/env bats
# The last release beside this program: on saved input of every kind, each format gives the same.
# shellcheck disable=SC2154 # bats sets $stderr

load helpers/common
load helpers/cores
load helpers/reports

setup() {
	common_setup
	RELEASED=$ROOT/build/released/build/stackpmp
	[[ -x $RELEASED ]] || skip "this copy has no history to build the release from"
}

# usage: same_but_for_new_keys OLD_JSON NEW_JSON
same_but_for_new_keys() {
	jq --exit-status --null-input --slurpfile old "$1" --slurpfile new "$2" '
		def keeps($old):
			if type != ($old | type) then false
			elif type == "object" or type == "array" then
				. as $new | (type == "object" or length == ($old | length)) and
				all($old | keys[]; . as $key | $new[$key] | keeps($old[$key]))
			else . == $old end;
		$new | keeps($old)' >/dev/null
}

page_data() {
	sed -n 's|^<script id="data" type="application/json">||; T; :more; s|</script>.*||p; t; N; b more' "$1"
}

# usage: same_content FORMAT   Of the files old and new, whose bytes differ.
same_content() {
	case $1 in
	json) same_but_for_new_keys old new ;;
	flame) same_but_for_new_keys <(page_data old) <(page_data new) ;;
	# Mappings were numbered in a way that Parca refuses.
	pprof) diff <(go tool pprof -traces -lines old) <(go tool pprof -traces -lines new) ;;
	# The C library's frames that have no name are folded away.
	# `locks` says what it did not look at.
	# Advice that claimed more than a stack shows was corrected, and rows have gained notes.
	# Where "(other places)" was the only row, some of those places have gained rows of their own.
	brief)
		if [[ $(sed 1d old) =~ ^\ +([0-9]+)\ busy\ +\(other\ places\)$ ]]; then
			[[ $(awk '$2 == "busy" { sum += $1 } END { print sum }' new) == "${BASH_REMATCH[1]}" ]]
			return
		fi
		diff <(sed -E 's/ < \[libc\.so\.6\]//g; /^ +> /d' old) \
			<(sed -E '/^ +(> |[0-9.]+ in the kernel: )/d
				/^ +[^ ]+ ([a-z]+ )?(busy|waiting|disk|stopped|unread) /s/  \([^()]*\)$//' new)
		;;
	locks)
		diff <(sed -E 's/ < (\[libc\.so\.6\]|\?\?\(libc\.so\.6[^)]*\))//g' old) \
			<(grep -v '^Not looked at: ' new)
		;;
	*) diff old new ;;
	esac
}

# usage: assert_same FORMAT ARG...
assert_same() {
	local old_status=0 new_status=0
	local -x COLUMNS=1000 # so that a note does not cut a line short

	"$RELEASED" "${@:2}" -f "$1" >old 2>old.err || old_status=$?
	"$STACKPMP" "${@:2}" -f "$1" >new 2>new.err || new_status=$?
	((old_status == new_status)) ||
		fail "-f $*: the status was $old_status, and is $new_status" "$(cat new.err)"
	cmp -s old new || same_content "$1" || fail "-f $*: the output differs"
}

# usage: assert_same_in_every_format FILE...
assert_same_in_every_format() {
	local file format

	for file; do
		"$RELEASED" "$file" >old
		[[ -s old ]] || fail "the release prints nothing for $file"
		for format in summary brief threads tree top folded json flame svg pprof perfetto \
			locks spans; do
			assert_same "$format" "$file"
		done
	done
}

# The files that the release's own tests read.
released_data() {
	find "$ROOT/build/released/tests/data/$1" -type f \( -name '*.txt' -o -name '*.log' \) | sort
}

@test "the comparison notices a changed count, a lost key and a lost stack" {
	echo '{"total": 2, "stacks": [1, 2]}' >old
	echo '{"total": 2, "stacks": [1, 2], "more": 1}' >new
	same_content json
	for changed in '{"total": 3, "stacks": [1, 2]}' '{"stacks": [1, 2]}' '{"total": 2, "stacks": [1]}'; do
		echo "$changed" >new
		run ! same_content json
	done
	stackpmp -f flame "$ROOT/tests/data/dumps/eu-stack.txt" >old
	stackpmp -f flame "$ROOT/tests/data/dumps/lldb.txt" >new
	run ! same_content flame
}

@test "dumps and profiles" {
	mapfile -t files < <(released_data dumps)
	((${#files[@]} >= 16))
	assert_same_in_every_format "${files[@]}"
}

@test "pasted dumps and event logs" {
	mapfile -t files < <(released_data pasted && released_data logs)
	((${#files[@]} >= 20))
	assert_same_in_every_format "${files[@]}"
}

@test "recordings, spans and waits" {
	for scene in recording names events waits calls sampled_calls; do
		made_up "$scene"
	done
	assert_same_in_every_format ./*.pmp "$ROOT/tests/data/pmp/version1.pmp"
}

@test "what the release saves of a live process, with filters and in a diff" {
	start_target --awake 1 stalled busy
	"$RELEASED" -q -p "$TARGET_PID" -i 2 -s 0 -k snapshots.pmp >/dev/null
	"$RELEASED" -q -p "$TARGET_PID" -i 2 -s 0 -k snapshots.txt >/dev/null
	"$RELEASED" record -q -p "$TARGET_PID" --duration 0.3 -k recording.pmp >/dev/null
	assert_same_in_every_format snapshots.pmp snapshots.txt recording.pmp
	for options in --no-idle --stuck --show-tids '-l 2' '--match update' '--exclude update' \
		'--hide serve' '--group-by name' '--state sleeping' '--frames full' '--frames classic'; do
		# shellcheck disable=SC2086
		assert_same summary snapshots.pmp $options
	done
	assert_same locks locks snapshots.pmp
	diff <("$RELEASED" diff snapshots.pmp recording.pmp) \
		<(stackpmp diff snapshots.pmp recording.pmp | sed -E '/^(load|note:) /d; /, in threads$/,$d' | sed '$d')
}

@test "a core" {
	start_target stalled
	dump_with_gcore "$TARGET_PID" core
	assert_same_in_every_format core
}
