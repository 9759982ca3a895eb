# Turns each C# block of a page into a test. A line that prints ends with a comment that says what it prints.
BEGIN { print "[EmitsX64]\nstatic class PageTests\n{" }
/^```csharp$/ { printf "public static void Line%d()\n{\n", NR; inside = 1; next }
inside && /^```$/ { print "}"; inside = 0 }
inside && !/^using [A-Za-z.]*;$/ {
    if (sub(/Console\.WriteLine\(/, "Equal(actual: $\"{(")) { sub(/\); +\/\/ /, ")}\", expected: \""); $0 = $0 "\");" }
    print
}
END { print "}" }
