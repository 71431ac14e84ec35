# Debian and Ubuntu packages, from the lists in scripts/packages/.

.PHONY: deps deps-bench

deps: ## install what the build, the tests and lint need (Debian, Ubuntu)
	@scripts/install-packages scripts/packages/base/*

deps-bench: ## the same, and the tools that `make bench` compares with
	@scripts/install-packages scripts/packages/base/* scripts/packages/bench/*

# In `make -j deps test`, nothing else may start before the packages are there.
ifneq ($(filter deps deps-bench,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
