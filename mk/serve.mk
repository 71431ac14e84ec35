# stackpmp serve.
#
#   make HTTP=0   builds without libmicrohttpd's header, and so without --listen

HTTP ?= 1
ALL_CFLAGS += -DWITH_HTTP=$(HTTP)
export HTTP

NEEDS_serve = $(MARIADB_DATA)
BENCH_NEEDS_serve = $(MARIADB_DATA)
