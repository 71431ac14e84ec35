/* The processes at the other end of a pipe or a socket, and the children that a thread awaits. */
#pragma once

#include "capture/waits/sockets.h"
#include "capture/waits/wait_search.h"

/* Each adds the wait's blockers, or says why there are none. */
void find_pipe_ends(struct wait_search *search, struct process_index *index);
void find_awaited_children(struct wait_search *search, struct process_index *index);
/* This one also names the socket. It returns false for one that has no other end. */
bool find_socket_peers(struct wait_search *search, struct process_index *index,
		       struct socket_table *sockets);
