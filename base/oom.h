/* When memory runs out, the kernel should end the profiler and not the server that it watches. */
#pragma once

/* Makes this process, and those that it starts, the OOM killer's first choice. */
void oom_volunteer(void);
/* Brings the earlier score back, for a user's command. Safe between fork() and exec. */
void oom_restore(void);
