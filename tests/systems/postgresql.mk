# `why` on other versions of PostgreSQL, and at length.

SYSTEM_TESTS += why_postgresql_versions
