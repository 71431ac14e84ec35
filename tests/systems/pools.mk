# The shipped rules on servers and libraries that `make deps` does not install, and the long
# runs on runtimes.

SYSTEM_TESTS += long_chains pools
NEEDS_long_chains = $(NEEDS_go)
NEEDS_pools = pool-servers $(OTHER)/pools

.PHONY: pool-servers

pool-servers:
	@tests/scripts/install-servers nginx redis mongodb-6.0 mongodb-8.0

# In a copy, since cargo writes a lock file beside the sources.
$(OTHER)/pools: $(wildcard tests/targets/pools/*) | $(OTHER)
	@packaging/install-packages packaging/packages/systems/runtimes
	@echo CARGO $@
	@mkdir -p $@-sources && cp $^ $@-sources
	@cd $@-sources && PATH="/usr/bin:$$PATH" CARGO_HOME=$$PWD cargo build --quiet --release --offline \
		--config 'source.crates-io.replace-with="debian"' \
		--config 'source.debian.directory="/usr/share/cargo/registry"'
	@cp $@-sources/target/release/pools $@
