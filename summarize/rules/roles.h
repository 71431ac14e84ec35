/* What a rule can say of a frame, and of a thread. */
#pragma once

enum frame_role {
	ROLE_WAIT = 1,	  /* sleeps until something happens */
	ROLE_LOCK = 2,	  /* takes a lock; only an `idle parked` rule calls a wait in it idle */
	ROLE_WRAPPER = 4, /* only passes a call on */
	ROLE_STARTUP = 8, /* lies between a thread's start and its work */
	ROLE_OMIT = 16,	  /* tells nothing unless the thread is in it */
};

enum idleness { NOT_IDLE, IDLE_CONNECTION, IDLE_BACKGROUND };
