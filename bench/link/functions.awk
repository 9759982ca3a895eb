# Prints C with `count` functions, each with a variable and a string, for -ffunction-sections to split up.
BEGIN {
    print "#include <string.h>\nlong f0(const char *s) { return !s; }"
    for (n = 1; n <= count; n++)
        printf "long v%d; long f%d(const char *s) { return v%d + !!strchr(s, %d) + f%d(\"t%d\"); }\n", n, n, n, 116, n - 1, n
    printf "long entry(void) { return f%d(\"t\"); }\n", count
}
