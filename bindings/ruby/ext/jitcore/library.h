#pragma once

#include "handle.h"

extern const rb_data_type_t library_type;

/* A handle whose library is yet to be filled in. `name` is a String or a Symbol. */
VALUE library_new(VALUE name, Handle **handle);

/* A new handle that needs `library`, which may be closed but not disposed of. */
VALUE library_share(Handle *library, VALUE name);
