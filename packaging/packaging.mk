# What is installed beside the program, a Debian package for this system, and the sources.

DEB_MAINTAINER ?= stackpmp maintainers
ZSH_FUNCTIONS ?= $(PREFIX)/share/zsh/site-functions

DIST := $(BUILD)/stackpmp-$(VERSION).tar.gz

.PHONY: deb dist install-completion

install: install-completion

install-completion:
	install -D -m 644 packaging/completion/stackpmp.bash \
		"$(DESTDIR)$(PREFIX)/share/bash-completion/completions/stackpmp"
	install -D -m 644 packaging/completion/_stackpmp "$(DESTDIR)$(ZSH_FUNCTIONS)/_stackpmp"

# $(call stage,FOLDER,PROGRAM,ZSH_FOLDER) installs into FOLDER what a package holds.
stage = umask 022 && $(MAKE) --silent --old-file=$2 install DESTDIR=$1 PREFIX=/usr \
		INSTALLED_PROGRAM=$2 ZSH_FUNCTIONS=/usr/share/zsh/$3 && \
	install -D -m 644 -t $1/usr/share/doc/stackpmp README.md && \
	install -D -m 644 -t $1/usr/share/doc/stackpmp/docs docs/*.md && \
	gzip -9n $1/usr/share/man/*/*

# $(call make_deb,WORK_FOLDER,PROGRAM,ARCHITECTURE,OUTPUT_FOLDER)
make_deb = rm -rf $1 && $(call stage,$1/debian/stackpmp,$2,vendor-completions) && \
	packaging/make-deb $1 $(VERSION) $3 '$(DEB_MAINTAINER)' $4

deb: $(PROGRAM) ## build build/stackpmp_VERSION_ARCH.deb
	+@$(call make_deb,$(BUILD)/deb,$(PROGRAM),$(shell dpkg --print-architecture),$(BUILD))

dist: ## pack the sources into build/stackpmp-VERSION.tar.gz
	@mkdir -p $(BUILD)
	@packaging/make-dist $(DIST)

SYSTEMD_UNITS ?= $(PREFIX)/lib/systemd/system

.PHONY: install-unit

install: install-unit

install-unit:
	install -d "$(DESTDIR)$(SYSTEMD_UNITS)"
	sed 's|@PROGRAM@|$(PREFIX)/bin/stackpmp|' packaging/stackpmp.service | \
		install -m 644 /dev/stdin "$(DESTDIR)$(SYSTEMD_UNITS)/stackpmp.service"

# The link is not part of `install`, because it hides or replaces Percona Toolkit's own pt-pmp.

COMPAT_LINK = $(DESTDIR)$(PREFIX)/bin/pt-pmp

.PHONY: install-compat

install-compat: install ## install, and add the link pt-pmp
	@if [ -e "$(COMPAT_LINK)" ] && [ ! -L "$(COMPAT_LINK)" ]; then \
		echo "$(COMPAT_LINK) exists and is not a link; move it away first" >&2; exit 1; \
	fi
	ln -sfn stackpmp "$(COMPAT_LINK)"
