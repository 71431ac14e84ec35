# The servers that the tests run, where no package fits (tests/scripts/install-servers).

.PHONY: deps-servers

deps deps-bench: deps-servers

deps-servers:
	@tests/scripts/install-servers postgresql mysql-8.4 mysql-9 lttng prometheus

NEEDS_stalls = $(MARIADB_DATA)
NEEDS_queries = $(MARIADB_DATA)
BENCH_NEEDS_queries = $(MARIADB_DATA)
VARIANT_exported := -rdynamic
VARIANT_mysql := -DMYSQL
TARGET_FLAGS_false_server := -rdynamic
