/* Imported Ruby objects, such as closures, which live until their library's destructors have run.
 *
 * A library that has some, or depends on one that does, is listed here by name. Whatever else keeps it loaded then
 * needs its handle, so the library is unloaded exactly when that handle is disposed of. */
#pragma once

#include "handle.h"

/* A namespace is listed as its own engine, with an empty name. */
void kept_add(const Handle *engine, const char *name, Handle *library, VALUE objects);

/* Makes `handle` need the engine's library of that name, if it is listed. */
void kept_need(Handle *handle, const Handle *engine, const char *name, size_t len);

/* Makes `handle` need `library`, if that leads to any kept objects. */
void kept_follow(Handle *handle, Handle *library);
