# The program as one file that needs no libraries. It is built by a second make, in which STATIC_OF
# is the folder of the ordinary build.
#
#   make static ISAL=FOLDER   links FOLDER/lib/libisal.a, which Debian does not have

# conda-forge's later builds have no archive either.
ISAL_PACKAGE := isal-2.29
ISAL ?= $(shell tests/scripts/install-servers --where $(ISAL_PACKAGE) 2>/dev/null)

.PHONY: static deps-isal

deps deps-bench: deps-isal

deps-isal:
	@$(if $(filter x86_64,$(MACHINE)),tests/scripts/install-servers $(ISAL_PACKAGE))

static: $(PROGRAM) ## build build/stackpmp-static: one file, without debuginfod
	@$(MAKE) --no-print-directory DEBUGINFOD=0 ISAL='$(ISAL)' BUILD=$(BUILD)/static \
		STATIC_OF=$(BUILD) $(BUILD)/stackpmp-static

# As a group, because the order in which pkg-config lists the archives is not always right.
STATIC_LIBS = -Wl,--start-group $(shell $(PKG_CONFIG) --static --libs $(PACKAGES)) $(OTHER_LIBS) \
	-Wl,--end-group

ifdef STATIC_OF
override CPPFLAGS += -DLINKED_STATICALLY
# What no switch touches need not be compiled again.
SWITCH_PATTERN := DEBUGINFOD|LINKED_STATICALLY
SWITCHED_HEADERS := $(shell grep -rlE --include='*.h' '^.\s*(el)?if.*($(SWITCH_PATTERN))' \
	$(wildcard $(SOURCE_FOLDERS)))
UNSWITCHED := $(if $(SWITCHED_HEADERS),,$(shell grep -LE '$(SWITCH_PATTERN)' $(SOURCES)))
REUSED := $(filter $(wildcard $(UNSWITCHED:%.c=$(STATIC_OF)/%.o)),$(SOURCES:%.c=$(STATIC_OF)/%.o))

$(REUSED:$(STATIC_OF)/%=$(BUILD)/%): $(BUILD)/%: $(STATIC_OF)/%
	@mkdir -p $(@D)
	@cp $< $@

ifneq ($(ISAL),)
$(BUILD)/base/inflate_stream.o: ALL_CFLAGS += -DWITH_STATIC_ISAL -isystem $(ISAL)/include
# Its assembly code does not say that it needs no executable stack.
OTHER_LIBS += $(ISAL)/lib/libisal.a -Wl,-z,noexecstack
endif

ifneq ($(HTTP),0)
TLS_SYMBOLS = $(sort $(filter-out gnutls_global_%,$(filter gnutls_%,\
	$(shell nm --undefined-only $$($(CC) $(LDFLAGS) -print-file-name=libmicrohttpd.a) 2>/dev/null))))
OTHER_LIBS += -lmicrohttpd $(TLS_SYMBOLS:%=-Wl,--defsym=%=abort)
$(STATIC_OF)/stackpmp-static: $(BUILD)/packaging/without_tls.o
endif

$(STATIC_OF)/stackpmp-static: $(BUILD)/cmd/main.o $(LIBRARY)
	@echo LD $@$(if $(ISAL),, "(without ISA-L)")
	@$(CC) -static -s -Wl,--gc-sections $(LDFLAGS) -o $@ $^ $(STATIC_LIBS)
endif
