# stackpmp serve.
#
#   make HTTP=0   builds without libmicrohttpd's header, and so without --listen

HTTP ?= 1
ALL_CFLAGS += -DWITH_HTTP=$(HTTP)
export HTTP

NEEDS_serve = $(MARIADB_DATA)
NEEDS_serve_http = $(MARIADB_DATA)
BENCH_NEEDS_serve = $(MARIADB_DATA)
# Debug information would give its function a short name.
TARGET_FLAGS_long_winded = -g0
TARGET_FLAGS_still_clock = -shared -fPIC

SYSTEMD_UNITS ?= $(PREFIX)/lib/systemd/system

.PHONY: install-unit

install: install-unit

install-unit:
	install -d "$(DESTDIR)$(SYSTEMD_UNITS)"
	sed 's|@PROGRAM@|$(PREFIX)/bin/stackpmp|' packaging/stackpmp.service | \
		install -m 644 /dev/stdin "$(DESTDIR)$(SYSTEMD_UNITS)/stackpmp.service"
