/* libLLVM exports these too, and ours must not replace them when this library comes first. The strictest visibility
   among a link's objects wins, so this is one of its own, which LTO cannot merge with their definitions. */
.hidden __jit_debug_descriptor, __jit_debug_register_code
.section .note.GNU-stack, "", %progbits
