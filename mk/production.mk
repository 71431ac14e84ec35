# Two versions of a library, for tests of upgrades.

NEEDS_production = $(TARGETS)/plugin-old.so $(TARGETS)/plugin-new.so
PLUGIN_FLAGS_new := -DPLUGIN_FUNCTION=new_work -DPLUGIN_FRAME=600

build/targets/plugin-%.so: tests/targets/plugins/plugin.c tests/targets/target.h
	@mkdir -p $(@D)
	@echo CC $@
	@gcc $(TARGET_FLAGS) $(PLUGIN_FLAGS_$*) -shared -fPIC -o $@ $<
