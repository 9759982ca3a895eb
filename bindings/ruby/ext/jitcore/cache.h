/* A cache's handle, which shows the collector the objects that the cache holds. */
#pragma once

#include "convert.h"

extern const rb_data_type_t cache_type;

JitcoreCodeCache *cache_of(VALUE cache);
