#!/usr/bin/env bats
# A probe in the wrong place crashes its target, so objdump checks every place in real libraries.

load helpers/common

# Prints the places that are at no instruction, or at one that cannot be what they say.
wrong_places() {
	objdump -d --no-show-raw-insn "$1" | awk '
		NR == FNR { if ($2 != "refused") kinds[$1 ":"] = kinds[$1 ":"] $2; next }
		!($1 in kinds) { next }
		kinds[$1] ~ /return/ && $0 !~ /\t(repz |bnd )?(ret|j|push|nop$)/ { print }
		kinds[$1] ~ /tail|again/ && $0 !~ /\t(notrack |bnd )?(j|b|cb|tb)/ { print }
		{ delete kinds[$1] }
		END { for (place in kinds) print place, "is at no instruction" }' places -
}

@test "every place in the C and C++ libraries is an instruction of the right kind" {
	local library

	for library in libc.so.6 libstdc++.so.6; do
		library=$(gcc -print-file-name="$library")
		"$(dirname "$STACKPMP")/tests/tools/probe_places" "$library" >places
		(($(grep -c return places) > 2000))
		assert_equal "$(grep refused places)" ""
		assert_equal "$(wrong_places "$library")" ""
	done
}
