# The tests of event logs and of the report of spans.

ROS_NODES := build/targets/ros_nodes
NEEDS_ros2 := $(ROS_NODES)
NEEDS_spans = $(MADE_UP_SAMPLES)

$(ROS_NODES): $(wildcard tests/tools/ros_nodes/*) tests/targets/target.h
	@mkdir -p $(@D)
	@echo CC $@
	@gcc $(TARGET_FLAGS) -o $@ $(filter %.c,$^) -llttng-ust -llttng-ust-common -ldl

$(foreach name,doris ruby ros2,$(eval FUZZ_SEEDS_$(name) := tests/data/logs/$(name)))
$(foreach name,doris ruby ros2,$(eval FUZZ_FLAGS_$(name) := -max_len=8192))
