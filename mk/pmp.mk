FUZZ_SEEDS_pmp := tests/data/pmp
FUZZ_FLAGS_pmp := -max_len=2048
