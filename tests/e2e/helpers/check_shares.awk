# usage: awk -v points=N -f check_shares.awk ACCOUNTS FOLDED
#
# Compares a recording of mixed_statements.lua, as `--group-by query -f folded` prints it, with the
# server's own lines of "STATEMENT<tab>TIME". Prints each statement's shares, and a line that begins
# with "wrong" for each fault.

function name_in(statement) {
	return match(tolower(statement), /(fast|slow)_(plain|prepared)|sleep/) ? \
		tolower(substr(statement, RSTART, RLENGTH)) : ""
}

BEGIN {
	own["fast_plain"] = ";(Item_func_md5::val_str|md5_text)"
	own["fast_prepared"] = ";(Item_func_sha::val_str|translate[; ])"
	own["slow_plain"] = ";(Item_func_reverse::val_str|text_reverse)"
	own["slow_prepared"] = ";(Item_func_sha2::val_str|initcap)"
	own["sleep"] = ";(Item_func_sleep::val_int|pg_sleep)"
	idle = ";(my_net_read_packet|Protocol_classic::get_command|pq_getbyte)[; ]"
}

NR == FNR {
	if (name_in($0)) {
		accounted[name_in($0)] += $NF
		all_accounted += $NF
	}
	next
}

{
	statement = substr($0, 1, index($0, ";") - 1)
	name = name_in(statement)
	for (owner in own) {
		if ($0 !~ own[owner])
			continue
		proved[owner] += $NF
		if (owner != name && statement != "[statement changed]")
			print "wrong: a stack of " owner " under " $0
	}
	if (name && $0 ~ idle || name ~ /plain/ && /;mysqld_stmt_execute;/)
		print "wrong: " $0
	# pg_stat_statements times planning and execution, but not parsing.
	if (name && !/;(raw_parser|pg_analyze_and_rewrite[a-z_]*)[; ]/) {
		recorded[name] += $NF
		all_recorded += $NF
	}
}

END {
	for (name in own) {
		theirs = 100 * accounted[name] / all_accounted
		ours = 100 * recorded[name] / all_recorded
		is_wrong = !theirs || !ours || (ours - theirs) ^ 2 > points ^ 2
		printf "%s%s: %.1f%% by the server, %.1f%% recorded, %d of %d samples in its function\n",
			is_wrong ? "wrong share of " : "", name, theirs, ours, proved[name], recorded[name]
	}
}
