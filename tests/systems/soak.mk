SOAK_SECONDS ?= 600

.PHONY: soak

soak: $(PROGRAM) $(addprefix $(TARGETS)/,crowded plugin-old.so plugin-new.so) ## run against churn for a long time (SOAK_SECONDS=600)
	@STACKPMP='$(abspath $(PROGRAM))' TARGETS='$(abspath $(TARGETS))' tests/systems/soak $(SOAK_SECONDS)
