.PHONY: demo

demo: $(PROGRAM) build/targets/stalled ## start a small stalled program and print its summary
	@tests/scripts/demo $^
