# Sets up a Debian machine, then builds, shows, tests, measures or installs polynest.

BUILD_PACKAGES = build-essential autoconf automake libtool llvm-22-dev libpolly-22-dev libzstd-dev \
	clang-22 lld-22 libomp-22-dev
TEST_PACKAGES = flang-22 qemu-user libc6-dev-arm64-cross libgcc-12-dev-arm64-cross

.PHONY: build test build-packages test-packages

build: build-packages
	cargo build --release --locked

test: test-packages
	cargo test --release --locked

build-packages:
	@scripts/install-packages $(BUILD_PACKAGES)

test-packages:
	@scripts/install-packages $(BUILD_PACKAGES) $(TEST_PACKAGES)
