# Other releases of the servers, and of glibc.

SYSTEM_TESTS += glibc healthy_servers

.PHONY: other-servers

other-servers:
	@tests/scripts/install-servers mysql-5.7 mysql-8.0 mysql-8.4 mysql-9 postgresql-13 postgresql-18 \
		glibc-2.28

test-systems-files: other-servers
