#pragma once

#include "handle.h"

/* A new handle that needs `space`, which may be closed but not disposed of. It is good only for `finalize`. */
VALUE namespace_share(Handle *space);
