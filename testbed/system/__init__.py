"""A whole Debian system in qemu, for `make test-system`."""
