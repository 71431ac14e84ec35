# Debian and Ubuntu packages, from the lists in packaging/packages/.

.PHONY: deps deps-bench deps-build

deps-build: ## install what the build alone needs (Debian, Ubuntu)
	@packaging/install-build-packages

deps: ## install what the build, the tests and lint need (Debian, Ubuntu)
	@packaging/install-packages packaging/packages/base/*

deps-bench: ## the same, and the tools that `make bench` compares with
	@packaging/install-packages packaging/packages/base/* packaging/packages/bench/*

.PHONY: deps-servers

deps deps-bench: deps-servers tests/node_modules/.package-lock.json

# The servers that the tests run, where no package fits.
deps-servers:
	@tests/scripts/install-servers postgresql mysql-8.4 mysql-9 lttng prometheus \
		glibc-2.17 glibc-2.28 glibc-2.34 elfutils

tests/node_modules/.package-lock.json: tests/package-lock.json
	@command -v npm >/dev/null || packaging/install-packages packaging/packages/npm
	cd tests && npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

# In `make -j deps test`, nothing else may start before the packages are there.
ifneq ($(filter deps deps-bench deps-build,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
