# `make install`, `make deb`, and the bundle that goes into a wheel. The program is never installed
# setuid or with file capabilities: whoever could run it could read every process's memory.

PREFIX ?= /usr/local
VERSION := $(shell sed -n 's/.*"\(.*\)".*/\1/p' include/version.h)
PYTHON_DIR ?= $(PREFIX)/lib/python$(if $(filter /usr,$(PREFIX)),3,$(PYTHON_VERSION))/dist-packages
PYTHON_VERSION = $(shell $(SYSTEM_PYTHON) -c 'import sys; print("%d.%d" % sys.version_info[:2])')
DATA_DIR = $(DESTDIR)$(PREFIX)/share

.PHONY: install deb bundle
install: $(BUILD)/jitline
	install -D -m 755 $< '$(DESTDIR)$(PREFIX)/bin/jitline'
	install -D -m 644 packaging/jitline.1 '$(DATA_DIR)/man/man1/jitline.1'
	install -D -m 644 packaging/jitline.bash '$(DATA_DIR)/bash-completion/completions/jitline'
	install -D -m 644 packaging/jitline.zsh \
		'$(DATA_DIR)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_jitline'
	install -d '$(DESTDIR)$(PREFIX)/lib/systemd/system'
	sed 's|/usr/local/bin|$(PREFIX)/bin|' packaging/jitline-agent.service \
		>'$(DESTDIR)$(PREFIX)/lib/systemd/system/jitline-agent.service'
	install -D -m 644 -t '$(DATA_DIR)/doc/jitline' README.md CHANGELOG.md
	find docs -type f | while read -r file; do \
		install -D -m 644 "$$file" '$(DATA_DIR)/doc/jitline'/"$$file" || exit; done
	cd user/python && find jitline -name '*.py' -o -name py.typed | while read -r file; do \
		install -D -m 644 "$$file" '$(DESTDIR)$(PYTHON_DIR)'/"$$file" || exit; done

deb: $(BUILD)/jitline
	@$(PACKAGES) check dpkg-dev
	rm -rf $(BUILD)/deb
	umask 022 && $(MAKE) -s --assume-old=$< install DESTDIR='$(abspath $(BUILD))/deb' PREFIX=/usr
	CC='$(CC)' packaging/deb.sh $(BUILD)/deb $(VERSION) $(BUILD)/jitline_$(VERSION)_amd64.deb

# An RPATH, unlike a RUNPATH, also finds the libraries' own libraries.
$(BUILD)/jitline-bundled: $(BUILD)/user/cli/main.o $(BUILD)/libjitline.a $(FLAGS)/link
	$(LINK) -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib'

BUNDLE ?= $(BUILD)/bundle
bundle: $(BUILD)/jitline-bundled
	CC='$(CC)' packaging/bundle.sh $< '$(BUNDLE)' libcapstone.so

# `make demo` installs what is missing, builds, and profiles the dithering example.
.PHONY: demo
demo: demo-packages
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@python=$(SYSTEM_PYTHON); \
	if ! $$python -c 'import numba' 2>/dev/null; then \
		$(MAKE) $(SUBMAKE_FLAGS) venv || exit; \
		python=$(VENV)/bin/python; \
	fi; \
	echo "$(BUILD)/jitline run -- $$python examples/dither.py"; \
	$(BUILD)/jitline run -- $$python examples/dither.py
