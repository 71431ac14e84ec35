/*
 * The waits that the kernel knows of: for file locks, pipes, sockets, children, files, disk space
 * and cgroups. A process that a target waits for is read too, and so on along the chain.
 */
#pragma once

#include "capture/process/inspector.h"

/* It must come before the inspectors that complete other processes' samples. Borrows the profile.
 */
struct inspector *kernel_waits_inspector_create(struct profile *profile);
