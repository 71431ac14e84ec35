-- For sysbench: short transactions on a few rows, in connections that last for one to three of them.
sysbench.cmdline.options = { writes = { "Change the rows", false } }

function thread_init()
	driver = sysbench.sql.driver()
	connection = driver:connect()
end

function event()
	for _ = 1, sysbench.rand.uniform(1, 3) do
		connection:query("BEGIN")
		for _ = 1, 3 do
			local statement = sysbench.opt.writes and "UPDATE sbtest1 SET k = k + 1" or "SELECT k FROM sbtest1"

			connection:query(statement .. " WHERE id = " .. sysbench.rand.uniform(1, 20))
		end
		connection:query("COMMIT")
	end
	connection:disconnect()
	connection = driver:connect()
end
