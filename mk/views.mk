# The flame graph's page, and the readers that the tests give the reports to.

$(BUILD)/summarize/report/flame.o: $(wildcard summarize/report/page/*)

NODE_MODULES := node_modules/.package-lock.json

$(NODE_MODULES): package-lock.json
	@command -v npm >/dev/null || packaging/install-packages packaging/packages/npm
	npm ci --ignore-scripts --no-audit --no-fund
	@touch $@

deps deps-bench: $(NODE_MODULES)

MADE_UP_SAMPLES := $(BUILD)/tests/tools/made_up_samples
$(foreach name,diff flame perfetto pprof,$(eval NEEDS_$(name) := $(MADE_UP_SAMPLES)))

$(MADE_UP_SAMPLES): %: %.o $(LIBRARY)
	@echo LD $@
	@$(CC) $(ALL_LDFLAGS) -o $@ $^ $(LIBS)

-include $(MADE_UP_SAMPLES).d
