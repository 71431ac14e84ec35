# The shipped rule files are part of the program.

$(BUILD)/summarize/rules/rules.o: $(wildcard rules/*.rules)

FUZZ_SEEDS_rules := rules
