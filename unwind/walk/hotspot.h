/*
 * Names the methods that HotSpot's interpreter runs, all of which a perf map calls "Interpreter".
 * Every offset comes from the tables that libjvm.so exports for debuggers.
 */
#pragma once

#include "unwind/space.h"

/* An interpreted frame keeps its Method this far below its frame record. */
#define HOTSPOT_METHOD_SLOT 24

/* Whether `addr` is in the interpreter. False too if the process has no JVM that is understood. */
bool hotspot_interprets(struct hotspot *vm, struct space *space, uint64_t addr);
/* "java.lang.Thread.run"; empty unless a Method is at that address. Valid until the next call. */
struct slice hotspot_method_name(struct hotspot *vm, struct space *space, uint64_t method);

/* For hotspot_interprets() and the fuzzer: from the arrays gHotSpotVMStructs and gHotSpotVMTypes.
 */
void hotspot_read_layout(struct hotspot *vm, struct space *space, uint64_t fields, uint64_t types);
