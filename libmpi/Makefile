# make install PREFIX=DIR builds Railyard's MPI library and installs it. It needs Go and a C compiler.

PREFIX ?= /usr/local
# ABIS=mpich or ABIS=standard builds only one of the two.
ABIS ?= mpich standard
BUILD ?= _build
GO ?= go
CFLAGS ?= -O2

# Each ABI has a front in C, which programs link with, and a half in Go, which the front loads.
front_mpich = libmpi.so.12
front_standard = libmpi_abi.so.1
define_standard = -DMPI_ABI
tags_standard = mpiabi

# README.md says why Go must neither preempt by signal nor shrink stacks.
godebug = asyncpreemptoff=1,gcshrinkstackoff=1

# The prefix is read from the environment, so that it may hold any character.
export DEST = $(DESTDIR)$(PREFIX)

.PHONY: all install clean always
.SECONDARY:

all: $(foreach abi,$(ABIS),$(BUILD)/front-$(abi).so $(BUILD)/librailyard-$(abi).so)

$(BUILD)/calls.c: $(wildcard internal/table/* internal/gen/*)
	mkdir -p $(BUILD)
	$(GO) run ./internal/gen -c $(BUILD)

$(BUILD)/front-%.so: $(BUILD)/calls.c $(wildcard front/*)
	$(CC) $(CFLAGS) -std=gnu11 -Wall -fPIC -fexceptions -shared -pthread -Ifront -I$(BUILD) $(define_$*) \
		-DGO_HALF='"librailyard-$*.so"' -Wl,-soname,$(front_$*),-z,defs,-z,nodelete,-rpath,'$$ORIGIN' \
		-o $@ $(filter %.c,$^) $(LDFLAGS) -ldl

# Go's threads unblock three of a program's signals, and no setting stops that. So the build overlays the
# runtime's table of signals. Go allows no overlay in a toolchain that it has downloaded, except through a link.
goroot = $(abspath $(BUILD))/go
signals = $(goroot)/src/runtime/sigtab_linux_generic.go

$(BUILD)/overlay.json: always
	mkdir -p $(BUILD)
	ln -sfn "$$($(GO) env GOROOT)" '$(goroot)'
	sed -E '/"(SIGCHLD|SIGPROF|signal 34)/s/ \+ _SigUnblock//' '$(signals)' >$(BUILD)/sigtab.txt
	echo '{"Replace": {"$(signals)": "$(abspath $(BUILD))/sigtab.txt"}}' >$@

$(BUILD)/librailyard-%.so: $(BUILD)/overlay.json
	CGO_ENABLED=1 GOROOT='$(goroot)' '$(goroot)/bin/go' build -trimpath -buildmode=c-shared -overlay $< -tags '$(tags_$*)' \
		-ldflags '-w -X runtime.godebugDefault=$(godebug)' -o $@ .

install: all $(ABIS:%=install-%)
	install -D -m 644 -t "$$DEST/include" $(BUILD)/mpi.h $(BUILD)/mpi_abi.h
	install -D -t "$$DEST/bin" mpicc
	for name in mpicxx mpicc_abi mpicxx_abi; do ln -sf mpicc "$$DEST/bin/$$name"; done

# Debian calls MPICH's library libmpich.
links_mpich = libmpi.so libmpich.so.12
links_standard = libmpi_abi.so

install-%: all
	install -D -t "$$DEST/lib" $(BUILD)/librailyard-$*.so
	install $(BUILD)/front-$*.so "$$DEST/lib/$(front_$*)"
	for name in $(links_$*); do ln -sf $(front_$*) "$$DEST/lib/$$name"; done

clean:
	rm -rf $(BUILD)
