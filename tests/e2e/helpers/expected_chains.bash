# For targets that announce "expect NAME FRAMES", whatever C library they have.
# shellcheck disable=SC2154 # bats sets $output

# usage: assert_expected_chains OUTER_FRAMES_REGEX   Each chain is in the summary, before those.
assert_expected_chains() {
	local frames count=0

	while read -r frames; do
		assert_samples 1 "[ ,]$frames,$1\$" || return
		count=$((count + 1))
	done < <(sed -n 's/[()]/\\&/g; s/^expect [^ ]* //p' "$TARGET_LOG")
	((count > 0))
}
