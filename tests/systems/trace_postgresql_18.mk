# The shipped probe groups on PostgreSQL 18.

SYSTEM_TESTS += trace_postgresql_18
