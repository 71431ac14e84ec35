# Programs of each version of Go in $GO_VERSIONS, stripped and not.

# usage: for_each_program NAME CHECK   Calls CHECK with the path of each build of NAME.go.
for_each_program() {
	local version program missing=

	for version in ${GO_VERSIONS:-debian 1.26}; do
		[[ -e $TARGETS/other/go-$version/complete ]] || { missing+=" $version" && continue; }
		for program in "$TARGETS/other/go-$version/$1"{,-stripped}; do
			echo "$program"
			"$2" "$program"
			stop_started
		done
	done
	[[ -z $missing ]] || skip "Go$missing is not installed"
}

require_bpf() {
	[[ ${BPF:-1} == 1 ]] || skip "built with BPF=0"
}
