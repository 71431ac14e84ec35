# MiniDebugInfo is packed with xz. libdw loads this library anyway.
PACKAGES += liblzma

# A static program cannot load debuginfod's library: build it with DEBUGINFOD=0.
ifeq ($(DEBUGINFOD),0)
override CPPFLAGS += -DWITHOUT_DEBUGINFOD
endif
