# Sets up a Debian machine, then builds, shows, tests, measures or installs polynest.

PREFIX ?= /usr/local
# The major version of LLVM, and its folder unless it comes from the system's packages.
LLVM = 22
LLVM_PREFIX =
# Such as `--size 2048` or `--parallel`; `bench/products.py --help` has the rest.
BENCH_FLAGS ?=
# A failure names its batch's seed, so a fresh one each run loses nothing.
FUZZ_SEED ?= $(shell date +%s)
FUZZ_NESTS ?= 5000
FUZZ_HOST ?= 1

ifeq ($(LLVM_PREFIX),)
LLVM_PACKAGES = llvm-$(LLVM)-dev libpolly-$(LLVM)-dev clang-$(LLVM) lld-$(LLVM) libomp-$(LLVM)-dev
LLVM_TEST_PACKAGES = flang-$(LLVM) libclang-rt-$(LLVM)-dev
else
export LLVM_SYS_$(LLVM)1_PREFIX = $(LLVM_PREFIX)
endif
BUILD_PACKAGES = build-essential libzstd-dev $(LLVM_PACKAGES)
TEST_PACKAGES = autoconf ccache chromium graphviz gdb cmake meson ninja-build \
	qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross $(LLVM_TEST_PACKAGES)
BENCH_PACKAGES = python3 libopenblas-dev

CARGO_FLAGS = --release --locked --no-default-features --features llvm$(LLVM)
TARGET = $(or $(CARGO_TARGET_DIR),target)
PROGRAM = $(TARGET)/release/polynest
PLUGIN = $(TARGET)/release/libpolynest.so
ROOT = $(DESTDIR)$(PREFIX)
GENERATED = share/man/man1/polynest.1 share/bash-completion/completions/polynest \
	share/zsh/site-functions/_polynest share/fish/vendor_completions.d/polynest.fish

.PHONY: build demo test fuzz bench install uninstall dist test-packages choice

build: $(PROGRAM) $(PLUGIN)

# A rule for files, so that `sudo make install` after `make` does not need root to have Rust.
$(PROGRAM) $(PLUGIN) &: Cargo.toml Cargo.lock build.rs $(shell find src -type f) $(if $(filter command,$(origin LLVM)),choice)
	@scripts/install-packages $(BUILD_PACKAGES)
	cargo build $(CARGO_FLAGS)

# The files may be those for another LLVM.
choice:

demo: build
	@examples/demo "$(PROGRAM)"

test: test-packages
	cargo test $(CARGO_FLAGS) --no-fail-fast

fuzz: test-packages
	FUZZ_SEED=$(FUZZ_SEED) FUZZ_NESTS=$(FUZZ_NESTS) FUZZ_HOST=$(FUZZ_HOST) cargo test $(CARGO_FLAGS) --test fuzz

test-packages:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)

bench: build
	@scripts/install-packages $(BENCH_PACKAGES)
	bench/products.py --polynest "$(PROGRAM)" $(BENCH_FLAGS)

install: build
	install -D -m 755 "$(PROGRAM)" "$(ROOT)/bin/polynest"
	install -D -m 644 "$(PLUGIN)" "$(ROOT)/lib/polynest/libpolynest.so"
	install -D -m 644 LICENSE "$(ROOT)/share/doc/polynest/copyright"
	for file in $(GENERATED); do install -D -m 644 /dev/null "$(ROOT)/$$file" || exit; done
	"$(PROGRAM)" man > "$(ROOT)/$(word 1,$(GENERATED))"
	"$(PROGRAM)" completions bash > "$(ROOT)/$(word 2,$(GENERATED))"
	"$(PROGRAM)" completions zsh > "$(ROOT)/$(word 3,$(GENERATED))"
	"$(PROGRAM)" completions fish > "$(ROOT)/$(word 4,$(GENERATED))"

uninstall:
	for file in bin/polynest $(GENERATED); do rm -f "$(ROOT)/$$file" || exit; done
	rm -rf "$(ROOT)/lib/polynest" "$(ROOT)/share/doc/polynest"

dist: build
	scripts/dist "$(TARGET)/dist"
