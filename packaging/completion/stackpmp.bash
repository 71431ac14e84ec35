# Bash completion. The commands, options and choices are those that the program's --help lists.

# Prints a line for each option, with the help that was wrapped joined again.
_stackpmp_options() {
	"$@" --help 2>/dev/null | awk '
		/^  (-., |    )--/ { printf "\n%s", $0; within = 1; next }
		within && /^          / { $1 = $1; printf " %s", $0; next }
		{ within = 0 }
		END { print "" }'
}

_stackpmp_offer() {
	local word

	for word in "$@"; do
		[[ $word != "$typed"* ]] || COMPREPLY+=("$word")
	done
}

# usage: _stackpmp_value VALUE_NAME OPTION_LINE
_stackpmp_value() {
	local choices=': ([a-z0-9-]+(, [a-z0-9-]+)+) *$' words=()

	if [[ $1 == PID ]]; then
		words=(/proc/[0-9]*)
		words=("${words[@]#/proc/}")
	elif [[ $2 == *'--binary '* ]]; then
		mapfile -t words < <(grep -shxE '[[:alnum:]_.+-]+' /proc/[0-9]*/comm)
	elif [[ $2 =~ $choices ]]; then
		IFS=', ' read -ra words <<<"${BASH_REMATCH[1]}"
		[[ $1 != LIST ]] || words=("${words[@]/#/${typed%"${typed##*,}"}}")
	fi
	[[ $1 == FILE || $1 == DIR ]] || compopt +o default 2>/dev/null
	_stackpmp_offer "${words[@]}"
}

_stackpmp() {
	local program=("${1/#\~\//$HOME/}") typed=$2 previous=$3 commands options line words
	local form='^  ((-.), |    )(--[a-z0-9-]+) ([A-Z]+)'

	COMPREPLY=()
	# Bash splits --option=value into three words.
	[[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
	mapfile -t commands < <("${program[@]}" --help 2>/dev/null |
		sed -n 's/^ *stackpmp \([a-z][a-z]*\) .*/\1/p')
	if ((COMP_CWORD > 1)) && [[ " ${commands[*]} " == *" ${COMP_WORDS[1]} "* ]]; then
		program+=("${COMP_WORDS[1]}")
	fi
	options=$(_stackpmp_options "${program[@]}")
	while IFS= read -r line; do
		if [[ $line =~ $form && ($previous == "${BASH_REMATCH[2]}" || $previous == "${BASH_REMATCH[3]}") ]]; then
			_stackpmp_value "${BASH_REMATCH[4]}" "$line"
			return 0
		fi
	done <<<"$options"
	if [[ $typed == -* ]]; then
		mapfile -t words < <(sed -nE 's/^.{6}(--[a-z0-9-]+).*/\1/p' <<<"$options")
		_stackpmp_offer "${words[@]}"
	elif ((COMP_CWORD == 1)); then
		compopt -o filenames 2>/dev/null
		mapfile -t COMPREPLY < <(compgen -f -- "$typed")
		_stackpmp_offer "${commands[@]}"
	fi
}

complete -o default -F _stackpmp stackpmp
