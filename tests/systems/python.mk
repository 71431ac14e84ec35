# Versions of CPython for tests/e2e/python.bats. `make test` takes Debian's, the oldest and the newest.

SYSTEM_TESTS += python_versions

.PHONY: deps-python deps-py-spy

deps deps-bench: deps-python
deps-bench: deps-py-spy

deps-python:
	@tests/scripts/install-servers python-3.9 python-3.14

deps-py-spy:
	@tests/scripts/install-servers py-spy-0.4

FUZZ_FLAGS_python := -max_len=256
