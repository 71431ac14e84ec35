-- A load for sysbench, of statements that take about 100 us or 20 ms, plain or prepared. Each calls a
-- function that no other does, by which check_shares.awk knows both its text and its stacks.
--
-- MySQL adds up a user's prepared statements, so there are two mixes, with one in each.

sysbench.cmdline.options = { mix = { "one or two", "one" } }

local function mysql(call, rounds, name)
	return string.format("SELECT BENCHMARK(%d, %s) AS %s", rounds, call, name)
end

local function pgsql(call, rounds, name)
	return string.format("SELECT count(%s) AS %s FROM generate_series(1, %d) AS n", call, name, rounds)
end

local mixes = {
	one = {
		{ repeats = 100,
		  mysql = mysql("MD5(?)", 200, "fast_plain"),
		  pgsql = pgsql("md5(n || ?)", 200, "fast_plain") },
		{ repeats = 1, is_prepared = true,
		  mysql = mysql("SHA2(?, 512)", 20000, "slow_prepared"),
		  pgsql = pgsql("initcap(n || ?)", 40000, "slow_prepared") },
		{ repeats = 1, mysql = "DO SLEEP(0.01)", pgsql = "SELECT pg_sleep(0.01)" },
	},
	two = {
		{ repeats = 100, is_prepared = true,
		  mysql = mysql("SHA1(?)", 200, "fast_prepared"),
		  pgsql = pgsql("translate(n || ?, 'e', 'a')", 400, "fast_prepared") },
		{ repeats = 1,
		  mysql = mysql("REVERSE(?)", 300000, "slow_plain"),
		  pgsql = pgsql("reverse(n || ?)", 60000, "slow_plain") },
	},
}

function thread_init()
	local driver = sysbench.sql.driver()

	connection = driver:connect()
	for _, statement in ipairs(mixes[sysbench.opt.mix]) do
		local text = statement[driver:name()]

		if statement.is_prepared then
			local prepared = connection:prepare(text)

			statement.argument = prepared:bind_create(sysbench.sql.type.VARCHAR, 16)
			prepared:bind_param(statement.argument)
			statement.argument:set("secret")
			statement.run = function() prepared:execute() end
		else
			text = text:gsub("%?", "'secret'")
			statement.run = function() connection:query(text) end
		end
	end
end

function event()
	for _, statement in ipairs(mixes[sysbench.opt.mix]) do
		for _ = 1, statement.repeats do
			statement.run()
		end
	end
end
