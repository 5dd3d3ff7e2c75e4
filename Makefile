# Builds and installs what cargo alone cannot, on Linux. It needs binutils and a C++17 compiler.
#
#     make                            target/release/libkernmill_spvtools.so and .a
#     make install PREFIX=/usr/local  those, the command, the C library, headers, package files and shell completions

PREFIX ?= /usr/local
PROFILE ?= release
CARGO ?= cargo
CARGO_TARGET_DIR ?= target
OBJCOPY ?= objcopy
CXXFLAGS ?= -O2

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
OUT := $(CARGO_TARGET_DIR)/$(PROFILE)
WORK := $(OUT)/make
CARGO_FLAGS := --locked --profile $(PROFILE:debug=dev) --target-dir $(CARGO_TARGET_DIR)
# All of the Rust code, with the standard library.
ARCHIVE := $(OUT)/libkernmill_c.a
SYSTEM_LIBRARIES := -lpthread -ldl -lm

OBJECTS := $(patsubst spvtools/src/%.cpp,$(WORK)/%.o,$(wildcard spvtools/src/*.cpp))
HEADERS := $(wildcard spvtools/src/*.hpp spvtools/include/*.h spvtools/include/*/*.hpp capi/include/*.h)
LIBRARIES := $(addprefix $(OUT)/libkernmill_spvtools,.so .a) $(addprefix $(WORK)/libkernmill_c,.so .a)

.PHONY: spvtools install FORCE
.DELETE_ON_ERROR:

spvtools: $(filter $(OUT)/libkernmill_spvtools.%,$(LIBRARIES))

# Cargo optimizes across crates only if it makes no rlib too.
$(ARCHIVE): FORCE
	$(CARGO) rustc $(CARGO_FLAGS) -p kernmill-capi --lib --crate-type staticlib

$(OUT)/kernmill: FORCE
	$(CARGO) build $(CARGO_FLAGS) --bin kernmill

# GCC would make some symbols of a kind that objcopy cannot hide.
HIDEABLE := $(shell $(CXX) -fno-gnu-unique -E - </dev/null >/dev/null 2>&1 && echo -fno-gnu-unique)
OWN_FLAGS := -std=c++17 -fPIC -Wall -Wextra $(HIDEABLE) -DKERNMILL_SPVTOOLS_ALONE -Ispvtools/include -Icapi/include

$(WORK)/%.o: spvtools/src/%.cpp $(HEADERS) Makefile
	@mkdir -p $(@D)
	$(CXX) $(OWN_FLAGS) $(CXXFLAGS) -c $< -o $@

# Each library is first one object in which only its interface is global. So even the static one cannot clash with a
# host's own Rust code or C++ templates.
HIDE := $(OBJCOPY) --strip-debug -R .llvmbc -R .llvmcmd --wildcard

$(WORK)/kernmill_spvtools.o: $(OBJECTS) $(ARCHIVE) spvtools/exports.txt
	$(LD) -r --force-group-allocation $(OBJECTS) $(ARCHIVE) -o $@
	$(HIDE) --keep-global-symbols=spvtools/exports.txt $@

$(WORK)/kernmill_c.o: $(ARCHIVE) capi/exports.txt
	@mkdir -p $(@D)
	$(LD) -r --force-group-allocation $$(grep -o 'kernmill_[a-z_]*(' capi/include/kernmill.h | sed 's/^/-u /; s/(//') $< -o $@
	$(HIDE) --keep-global-symbols=capi/exports.txt $@

# A thread may still be running its destructors when a call returns, so the code is never unloaded.
SHARED = -shared -Wl,-soname,$(@F),--gc-sections,-z,nodelete,-z,noexecstack,-Bsymbolic-functions $(LDFLAGS)

$(OUT)/libkernmill_spvtools.so: $(WORK)/kernmill_spvtools.o
	$(CXX) $(SHARED) $< $(SYSTEM_LIBRARIES) -o $@

$(WORK)/libkernmill_c.so: $(WORK)/kernmill_c.o
	$(CC) $(SHARED) $< $(SYSTEM_LIBRARIES) -o $@

$(OUT)/libkernmill_spvtools.a: $(WORK)/kernmill_spvtools.o
	$(AR) rcs $@ $<

$(WORK)/libkernmill_c.a: $(WORK)/kernmill_c.o
	$(AR) rcs $@ $<

# No installed file names the prefix, so the tree can be moved.
# Some shells leave a tilde in the prefix as it is.
install: export ROOT = $(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))
install: $(OUT)/kernmill $(LIBRARIES)
	install -D -t "$$ROOT/bin" $(OUT)/kernmill
	install -D -m 644 -t "$$ROOT/lib" $(LIBRARIES)
	install -D -m 644 -t "$$ROOT/include" capi/include/kernmill.h
	install -D -m 644 -t "$$ROOT/include/kernmill" spvtools/include/kernmill_spvtools.h
	install -D -m 644 -t "$$ROOT/include/kernmill/spirv-tools" spvtools/include/spirv-tools/optimizer.hpp
	for file in $(notdir $(wildcard packaging/*)); do sed 's/@VERSION@/$(VERSION)/' packaging/$$file >$(WORK)/$$file; done
	install -D -m 644 -t "$$ROOT/lib/pkgconfig" $(WORK)/*.pc
	install -D -m 644 -t "$$ROOT/lib/cmake/kernmill" $(WORK)/kernmillConfig*.cmake
	install -D -m 644 -t "$$ROOT/lib/cmake/kernmill/stand-in" $(WORK)/SPIRV-Tools-optConfig.cmake
	for shell in bash zsh fish; do $(OUT)/kernmill completions $$shell >$(WORK)/$$shell || exit; done
	install -D -m 644 $(WORK)/bash "$$ROOT/share/bash-completion/completions/kernmill"
	install -D -m 644 $(WORK)/zsh "$$ROOT/share/zsh/site-functions/_kernmill"
	install -D -m 644 $(WORK)/fish "$$ROOT/share/fish/vendor_completions.d/kernmill.fish"
