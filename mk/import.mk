FUZZ_FLAGS_import := -max_len=4096
FUZZ_SEEDS_import := tests/data build/fuzz/seeds/import
FUZZ_NEEDS_import := build/fuzz/seeds/import
NEEDS_import = $(MARIADB_DATA)
BENCH_NEEDS_offline = $(MARIADB_DATA) $(TARGETS)/stalled

# The damage and the compression that tests/data has no file of.
build/fuzz/seeds/import: tests/data/dumps/quickstack.txt tests/data/dumps/summary.txt
	@mkdir -p $@
	@gzip -c $^ >$@/gzip
	@zstd -qc $^ >$@/zstd
	@iconv -t UTF-16 $< >$@/utf16
	@tr '\n' '\r' <$< >$@/cr
	@sed 's/^/job 7: /' $< >$@/prefix
	@sed 's/^/> db-1 | Mar  1 08:00:00 box sh[9]: \x1b[1m\xc2\xa0/' $< >$@/stamps
	@sed 's/.*/{"log":"&\\u003c\\n"}/' $< >$@/docker
	@{ printf '08:00:00 '; sed -z 's/\n/#012#0 /g' $<; } >$@/syslog
	@{ printf 'See {code:c}'; sed 's/</\&lt;/g; s/$$/ <-- x<br>/' $<; } >$@/markup
	@for name in lldb eu-stack mysql-log; do \
		fold -sw 72 tests/data/dumps/$$name.txt | sed 's/^/> /' >$@/mail-$$name; \
	done
	@fold -w 60 tests/data/dumps/pt-pmp-dumpers.txt >$@/wrapped
	@touch $@
