/* Safepoints, which read their map when they are asked what is live. */
#pragma once

#include "convert.h"

extern const rb_data_type_t map_type;
extern Family stack_map_formats, root_kinds;

/* `map` is the handle that it came from, or nil if it was found by address. */
VALUE safepoint_new(const JitcoreSafepoint *safepoint, VALUE map);

/* The addresses of a Wasmtime safepoint's slots, or with an `sp` of 0 their offsets. */
VALUE safepoint_slots(const JitcoreSafepoint *safepoint, uint64_t sp);

/* Gives nil where a struct has no safepoint. */
Load load_safepoint;

void init_safepoint(VALUE map_class);
