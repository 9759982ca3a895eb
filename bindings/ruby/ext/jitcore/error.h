/* jitcore's errors, as exceptions. Everything here needs the GVL. */
#pragma once

#include <jitcore.h>
#include <ruby.h>

/* The class for a JITCORE_ERROR_ constant. */
VALUE error_class(uint32_t kind);

/* The exception for one of jitcore's messages, which is not freed. */
VALUE to_exception(const char *message);

/* Raises with the message, and frees it, unless it is NULL. */
void check(char *error);
