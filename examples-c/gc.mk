ARGUMENTS_gc := examples-c/guests/gc.ll
