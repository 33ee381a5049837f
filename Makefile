# Each target installs what it needs: Debian packages, then a virtual
# environment in .venv.

PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Under `make -j`, one pip at a time may change the environment.
PIP := flock .venv $(BIN)/pip install -q

BUILD_PACKAGES := gcc libc6-dev pkg-config python3-dev libdpdk-dev \
	libseccomp-dev libssl-dev libpsl-dev libxxhash-dev \
	$(if $(filter x86_64,$(shell uname -m)),libipsec-mb-dev)
DEMO_PACKAGES := iproute2 dnsmasq-base bind9-dnsutils curl
LINT_PACKAGES := clang clang-format clang-tidy gcc-mips-linux-gnu libc6-dev-mips-cross
FUZZ_PACKAGES := clang lld libclang-rt-dev libpcap-dev
# bird is unpacked, since its package would start a router. It needs these libraries.
BIRD_PACKAGES := libssh-gcrypt-4 libreadline8
TEST_PACKAGES := $(DEMO_PACKAGES) $(LINT_PACKAGES) $(FUZZ_PACKAGES) git tshark ethtool iputils-ping \
	traceroute time qemu-user user-mode-linux kmod nftables iperf3 systemd tzdata stun-client libwrap0 groff-base \
	ccache $(BIRD_PACKAGES)
BENCH_PACKAGES := iproute2 dpdk-dev dpdk-doc ethtool iperf3 sockperf tcpreplay time gcc-mips-linux-gnu \
	libtrace-tools nftables

SOURCES := $(shell find firmware host-tools microc p4 tables -name __pycache__ -prune -o -type f -print)
C_FILES := $(shell find bench firmware host-tools microc testbed tests -name '*.[ch]' -o -name '*.inc' -o -name '*.cpp')

.PHONY: all demo demo-fleet quick test test-tools pytest lint lint-python lint-c format fuzz soak bench clean
all: .venv/installed

$(BIN)/pip:
	tools/install-packages python3-venv ca-certificates
	$(PYTHON) -m venv .venv

.venv/build-packages: Makefile | $(BIN)/pip
	@tools/install-packages $(BUILD_PACKAGES)
	@touch $@

$(BIN)/meson: | $(BIN)/pip
	$(PIP) meson-python ninja

.venv/cffi-installed: | $(BIN)/meson
	$(PIP) cffi
	@touch $@

# DPDK may have been installed since the last build.
.venv/installed: $(SOURCES) meson.build pyproject.toml $(wildcard /usr/include/dpdk) \
		| .venv/build-packages .venv/cffi-installed
	$(PIP) --no-build-isolation --config-settings=build-dir=build/host .
	@touch $@

.venv/dev-installed: pyproject.toml | .venv/cffi-installed
	$(BIN)/python tools/requirements dev >.venv/dev.txt
	$(PIP) -r .venv/dev.txt
	@touch $@

$(BIN)/scapy: | $(BIN)/pip
	$(PIP) scapy

demo: all $(BIN)/scapy
	@tools/install-packages $(DEMO_PACKAGES)
	@$(BIN)/python -m testbed.demo

demo-fleet: all .venv/dev-installed
	@tools/install-packages iproute2 curl
	@tools/unpack-program etcd-server etcd $(BIN)
	@$(BIN)/python -m testbed.fleet_demo

# Debian's packages install beside Python's and the build. A third worker and
# clang-tidy take the time that live tests spend waiting.
test:
	@$(MAKE) -s -j3 test-tools .venv/dev-installed all
	@$(MAKE) -s -j3 -k pytest lint

quick: all .venv/dev-installed | test-tools
	@$(BIN)/pytest -q -n 2 --dist worksteal $(ARGS) $(or \
		$(filter tests/$(PART)%,$(file <tests/quick.txt)),$(error tests/quick.txt has no part '$(PART)'))

test-tools: | .venv/build-packages
	@tools/install-packages $(TEST_PACKAGES)
	@tools/unpack-program prometheus promtool $(BIN)
	@tools/unpack-program vsftpd vsftpd $(BIN)
	@tools/unpack-program stun-server stund $(BIN)
	@tools/unpack-program etcd-server etcd $(BIN)
	@tools/unpack-program etcd-client etcdctl $(BIN)
	@tools/unpack-program bird2 bird $(BIN)
	@tools/unpack-program bird2 birdc $(BIN)

pytest:
	@$(BIN)/pytest -q -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: lint-python lint-c

lint-python: all .venv/dev-installed
	$(BIN)/ruff check -q .
	$(BIN)/ruff format -q --check .
	PYTHONPATH=host-tools:tables $(BIN)/lint-imports --no-cache --no-logo
	$(BIN)/mypy

lint-c: all
	@tools/install-packages $(LINT_PACKAGES)
	@nice -n 19 tools/lint-c $(C_FILES)

format: .venv/dev-installed
	$(BIN)/ruff check -q --fix-only .
	$(BIN)/ruff format -q .
	@clang-format -i $(C_FILES)

fuzz: all .venv/dev-installed
	@tools/install-packages $(FUZZ_PACKAGES) llvm
	@$(BIN)/python -m tests.fuzz $(ARGS)

soak: all .venv/dev-installed
	@tools/install-packages iproute2 $(BIRD_PACKAGES)
	@tools/unpack-program bird2 bird $(BIN)
	@tools/unpack-program bird2 birdc $(BIN)
	@$(BIN)/python -m testbed.soak $(ARGS)

bench: all .venv/dev-installed
	@tools/install-packages $(BENCH_PACKAGES)
	@tools/unpack-program etcd-server etcd $(BIN)
	@$(BIN)/python -m bench $(ARGS)

-include firmware/nfp/card.mk
-include bench/reproduce/reproduce.mk
-include deploy/deb.mk

clean:
	rm -rf .venv build
