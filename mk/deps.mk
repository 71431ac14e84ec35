# Debian and Ubuntu packages, from the lists in packaging/packages/.

.PHONY: deps deps-bench

deps: ## install what the build, the tests and lint need (Debian, Ubuntu)
	@packaging/install-packages packaging/packages/base/*

deps-bench: ## the same, and the tools that `make bench` compares with
	@packaging/install-packages packaging/packages/base/* packaging/packages/bench/*

# In `make -j deps test`, nothing else may start before the packages are there.
ifneq ($(filter deps deps-bench,$(MAKECMDGOALS)),)
.NOTPARALLEL:
endif
