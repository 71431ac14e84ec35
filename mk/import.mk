FUZZ_FLAGS_import := -max_len=4096
