# The link is not part of `install`, because it hides or replaces Percona Toolkit's own pt-pmp.

COMPAT_LINK = $(DESTDIR)$(PREFIX)/bin/pt-pmp

.PHONY: install-compat

install-compat: install ## install, and add the link pt-pmp
	@if [ -e "$(COMPAT_LINK)" ] && [ ! -L "$(COMPAT_LINK)" ]; then \
		echo "$(COMPAT_LINK) exists and is not a link; move it away first" >&2; exit 1; \
	fi
	ln -sfn stackpmp "$(COMPAT_LINK)"
