# The tests on other systems, which are too slow for `make test`. Another file of this folder adds
# to them with `SYSTEM_TESTS += NAME`, for tests/systems/NAME.bats, which gets NEEDS_NAME as in
# tests/tests.mk; or with a target of its own as a prerequisite of test-systems.
#
#   make test-systems-files TESTS='NAME...'   only the files of these names

SYSTEM_NAMES = $(filter $(TESTS),$(SYSTEM_TESTS))

.PHONY: test-systems test-systems-files

test-systems: test-systems-files ## run the tests on other systems and servers (Debian, root; slow)

test-systems-files: $(PROGRAM) $$(TARGET_PROGRAMS) \
		    $$(foreach name,$$(SYSTEM_NAMES),$$(NEEDS_$$(name)))
	@packaging/install-packages packaging/packages/systems/*
	@FILE_TIME_LIMIT_S=3600 $(RUN_TESTS) $(SYSTEM_NAMES:%=tests/systems/%.bats)
