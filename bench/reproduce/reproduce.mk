# The papers' figures; docs/research/reproduce.md has the options.

TEST_PACKAGES += ent iperf3 dpdk-dev

.PHONY: reproduce headline
reproduce: all .venv/dev-installed
	@tools/install-packages $(BENCH_PACKAGES) ent iputils-ping
	@$(BIN)/python -m bench.reproduce $(ARGS)

headline: all .venv/dev-installed
	@tools/install-packages gcc-mips-linux-gnu
	@$(BIN)/python -m bench.reproduce.lispp.headline docs/headline.svg
