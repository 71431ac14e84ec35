-- A load for sysbench. Each statement names its connection, and its first number decides the rest
-- of its text, so check_statements.awk can tell a torn or a foreign one.

function thread_init()
	connection = sysbench.sql.driver():connect()
	id = connection:query_row("SELECT CONNECTION_ID()")
end

function event()
	local n = sysbench.rand.uniform(1, 2000)
	local filler = string.rep(string.char(97 + n % 26), n)

	connection:query(string.format("SELECT %d, %s, '%s', BENCHMARK(%d, SHA2(%d, 256))", n, id, filler,
		n % 4 == 0 and n * 4 or 1, n))
end
