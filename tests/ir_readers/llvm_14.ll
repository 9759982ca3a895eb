; Types and constant expressions that later versions lack.
%ring = type { void (%ring)*, [2 x %ring]* }
@ring = global %ring zeroinitializer
@a = extern_weak global i64
@b = global [2 x i64] zeroinitializer
@select = global i64* select (i1 icmp eq (i64* @a, i64* null), i64* @a, i64* inttoptr (i64 8 to i64*))
@ranged = global i64* getelementptr inbounds ([2 x i64], [2 x i64]* @b, i32 0, inrange i32 1)
@float = global double fneg (double fdiv (double uitofp (i64 ptrtoint (i64* @a to i64) to double), double 3.0))
@compared = global i1 fcmp olt (double bitcast (i64 ptrtoint (i64* @a to i64) to double), double 3.0)
@extracted = global i32 extractelement (<2 x i32> <i32 1, i32 2>, i64 ptrtoint (i64* @a to i64))
@inserted = global <2 x i32> insertelement (<2 x i32> <i32 1, i32 2>, i32 3, i64 ptrtoint (i64* @a to i64))
