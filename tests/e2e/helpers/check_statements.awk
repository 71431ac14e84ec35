# Reads `-f threads --queries=raw` of a server under marked_statements.lua. Prints each fault, and
# last "whole N changed N".

function expected(n, id,    filler) {
	filler = sprintf("%c", 97 + n % 26)
	while (length(filler) < n)
		filler = filler filler
	return sprintf("SELECT %d, %d, '%s', BENCHMARK(%d, SHA2(%d, 256))", n, id, substr(filler, 1, n),
		n % 4 ? 1 : n * 4, n)
}

/^Thread / {
	id = match($0, / connection=[0-9]+/) ? substr($0, RSTART + 12, RLENGTH - 12) : 0
	query = match($0, / query="[^"]*"/) ? substr($0, RSTART + 8, RLENGTH - 9) : ""
	if (query == "[statement changed]")
		changed++
	else if (query == expected(substr(query, 8, 4) + 0, id))
		whole++
	else if (query != "")
		print "torn or foreign: " $0
}

/^#.* (vio_io_wait|my_net_read_packet|Protocol_classic::get_command) / && query ~ /^SELECT/ {
	print "a statement beside an idle stack: " query
}

/^#.* mysql_execute_command / && query == "" {
	print "no statement beside a busy stack: " $0
}

END {
	print "whole " whole + 0 " changed " changed + 0
}
