#pragma once

#include "handle.h"
#include "scratch.h"

extern const rb_data_type_t engine_type;

JitcoreInput to_input(Scratch *scratch, VALUE object);
