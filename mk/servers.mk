# The database servers that the tests run, where no package fits (scripts/install-servers).

.PHONY: deps-postgresql

deps deps-bench: deps-postgresql

deps-postgresql:
	@scripts/install-servers postgresql
