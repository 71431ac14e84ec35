# `stackpmp why` on every MariaDB and MySQL that it is promised for.

SYSTEM_TESTS += mysql_servers
NEEDS_mysql_servers = $(MARIADB_DATA)
