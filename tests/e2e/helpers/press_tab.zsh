# usage: zsh -f press_tab.zsh SHELL_COMMAND SETUP LINE...
#
# Types each line, and Tab, into an interactive shell, and prints what the line has become.
zmodload zsh/zpty
zpty shell "TERM=dumb $1"
zpty -w shell "$2; stackpmp-line() { echo \"<<\$*>\"'>'; }; echo RE''ADY"
zpty -r shell reply '*READY*'
for line in $@[3,-1]; do
	# Ctrl-A goes to the start of the line.
	zpty -w shell "$line"$'\t\C-a'"stackpmp-line "
	zpty -r shell reply '*>>*'
	print -r -- ${${reply##*<<}%%>>*}
done
zpty -d shell
