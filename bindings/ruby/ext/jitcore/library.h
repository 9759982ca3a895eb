#pragma once

#include "handle.h"

/* A handle whose library is yet to be filled in. `name` is a String or a Symbol. */
VALUE library_new(VALUE name, Handle **handle);
