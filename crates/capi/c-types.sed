# The C type that each wrapper in src/arguments.rs and src/outputs.rs is. `make header` applies this to a copy of the
# source, since cbindgen would make up a typedef for every use of a wrapper.
s/: In<\[(\w+); [0-9]+\]>/: *const \1/g
s/: (In|Array|Growable)<(\w+)>/: *const \2/g
s/: (Handle|InOutArray|Out|OutArray|GrowableOut)<(\w+)>/: *mut \2/g
s/: Handles<(\w+)>/: *const *mut \1/g
s/: LibraryOut\b/: *mut *mut JitcoreLibrary/g
s/: Texts?\b/: *const c_char/g
s/: Bytes\b/: *const c_void/g
s/: (OutBytes|Context)\b/: *mut c_void/g
s/: ErrorOut\b/: *mut *mut c_char/g
s/: Count\b/: usize/g
