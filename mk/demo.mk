.PHONY: demo

demo: $(PROGRAM) build/targets/stalled ## start a small stalled program and print its summary
	@scripts/demo $^
