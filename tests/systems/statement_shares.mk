# Each statement's share of a recording, at length, on every server and with every sampler.

SYSTEM_TESTS += statement_shares
NEEDS_statement_shares = $(MARIADB_DATA)
