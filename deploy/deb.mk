# `make deb` writes build/wireveil_VERSION_ARCH.deb, for the Debian release that it runs on.
# Debian's Python libraries are too old, so the package has an environment of its own.

DEB := build/deb
DEB_PACKAGES := debhelper dpkg-dev git
SYSTEM_PACKAGES := mmdebstrap e2fsprogs qemu-system-x86 iproute2
# A later commit gives a later version, so apt takes it as an upgrade.
DEB_TIME = $(shell git log -1 --format=%ct 2>/dev/null || date +%s)
DEB_VERSION = $(shell $(BIN)/wireveil --version | cut -d' ' -f2)+$(shell date -ud @$(DEB_TIME) +%Y%m%d.%H%M%S)
# With SOURCE_DATE_EPOCH, compiled Python is checked by its source's hash. dpkg changes the times.
DEB_PIP = SOURCE_DATE_EPOCH=$(DEB_TIME) $(DEB)/venv/bin/pip install -q --disable-pip-version-check

.PHONY: deb test-system

$(DEB)/venv/pyvenv.cfg: pyproject.toml | .venv/installed
	SOURCE_DATE_EPOCH=$(DEB_TIME) /usr/bin/python3 -m venv --clear $(DEB)/venv
	$(DEB)/venv/bin/pip uninstall -qy setuptools

$(DEB)/installed: .venv/installed $(DEB)/venv/pyvenv.cfg
	rm -f $(DEB)/*.whl
	$(BIN)/pip wheel -q --no-deps --no-build-isolation --config-settings=build-dir=build/host -w $(DEB) .
	$(DEB_PIP) --force-reinstall --no-deps $(DEB)/*.whl
	$(DEB_PIP) "$$(echo $(DEB)/*.whl)[fleet,tunnels]"
	@touch $@

deb: $(DEB)/installed
	@tools/install-packages $(DEB_PACKAGES)
	rm -rf $(DEB)/debian build/wireveil_*.deb
	cp -r deploy/debian $(DEB)
	printf 'wireveil (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' $(DEB_VERSION) \
		"$$(sed -n 's/^Maintainer: //p' deploy/debian/control)" "$$(date -Rud @$(DEB_TIME))" >$(DEB)/debian/changelog
	cd $(DEB) && DH_QUIET=1 DEB_RULES_REQUIRES_ROOT=no MAKEFLAGS=s debian/rules binary

test-system: deb .venv/dev-installed
	@tools/install-packages $(SYSTEM_PACKAGES)
	@CI=true $(BIN)/pytest -xv --durations=0 --durations-min=5 tests/system/check_*.py $(ARGS)
