#!/usr/bin/env bats
# The Tab key, in real shells, with the files that make install leaves.

load helpers/common

setup() {
	common_setup
	MAKEFLAGS='' make -C "$ROOT" install-completion PREFIX="$PWD/usr"
	PATH=$(dirname "$STACKPMP"):$PATH
}

options_of() {
	stackpmp "$@" --help | grep -oP '^  (-., |    )\K--[a-z-]+' | sort -u
}

# usage: check_completion SHELL_COMMAND SETUP
check_completion() {
	local name=tab-$$-target word own cases typed=() wanted=() i

	cp "$TARGETS/stalled" "${name:0:15}"
	start_target "./${name:0:15}"
	touch backtrace.txt
	cases=(
		--iter --iterations
		'-d pte' '-d pteu'
		'-d native,readn' '-d native,readnever'
		'--frames cla' '--frames classic'
		'--frames=cla' '--frames=classic'
		'-q --state sle' '-q --state sleeping'
		'-k backt' '-k backtrace.txt'
		'-i backt' '-i backt'
		backt backtrace.txt
		"-b tab-$$-" "-b ${name:0:15}"
	)
	for word in $(stackpmp --help | grep -oP '^ +stackpmp \K[a-z]+'); do
		# An option that this command has and a snapshot has not, and that all but its last letter name.
		own=$(comm -23 <(options_of "$word") <(options_of) | while read -r option; do
			(($(options_of "$word" | grep -c "^${option%?}") > 1)) || echo "$option"
		done | tail -n 1)
		own=${own:---version}
		cases+=("${word%?}" "$word" "$word ${own%?}" "$word $own")
	done
	for ((i = 0; i < ${#cases[@]}; i += 2)); do
		typed+=("stackpmp ${cases[i]}") wanted+=("stackpmp ${cases[i + 1]}")
	done
	expect_status 0 timeout 60 zsh -f "$ROOT/tests/e2e/helpers/press_tab.zsh" "$@" "${typed[@]}"
	assert_equal "$(grep -oP '.*[^=]' <<<"$output")" "$(printf '%s\n' "${wanted[@]}")"
}

@test "bash" {
	check_completion 'bash --norc -i' 'source usr/share/bash-completion/completions/stackpmp'
}

@test "zsh" {
	# shellcheck disable=SC2016 # zsh expands it
	check_completion 'zsh -f -i' \
		'bindkey -e; fpath=($PWD/usr/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D'
}
