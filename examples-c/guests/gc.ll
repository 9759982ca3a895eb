; Builds a tree and adds up its numbers. LLVM's rewrite-statepoints-for-gc pass turns each call into a statepoint.
%Node = type { ptr, [4 x i64], ptr addrspace(1), ptr addrspace(1) }

declare ptr addrspace(1) @allocate()
declare ptr addrspace(1) @through_host(ptr, i64)

define internal ptr addrspace(1) @tree(i64 %depth) #0 gc "statepoint-example" {
start:
  %is_leaf = icmp eq i64 %depth, 0
  br i1 %is_leaf, label %leaf, label %branch
leaf:
  ret ptr addrspace(1) null
branch:
  %less = sub i64 %depth, 1
  %left = call ptr addrspace(1) @tree(i64 %less)
  %right = call ptr addrspace(1) @through_host(ptr @tree, i64 %less)
  %node = call ptr addrspace(1) @allocate()
  %left_field = getelementptr %Node, ptr addrspace(1) %node, i64 0, i32 2
  %right_field = getelementptr %Node, ptr addrspace(1) %node, i64 0, i32 3
  store ptr addrspace(1) %left, ptr addrspace(1) %left_field
  store ptr addrspace(1) %right, ptr addrspace(1) %right_field
  %numbers = getelementptr %Node, ptr addrspace(1) %node, i64 0, i32 1
  br label %fill
fill:
  ; The cursor is a derived pointer: it points into the node while the node moves.
  %cursor = phi ptr addrspace(1) [ %numbers, %branch ], [ %next_cursor, %fill ]
  %count = phi i64 [ 1, %branch ], [ %next_count, %fill ]
  %garbage = call ptr addrspace(1) @allocate()
  %number = mul i64 %count, %depth
  store i64 %number, ptr addrspace(1) %cursor
  %next_cursor = getelementptr i64, ptr addrspace(1) %cursor, i64 1
  %next_count = add i64 %count, 1
  %is_full = icmp eq i64 %count, 4
  br i1 %is_full, label %done, label %fill
done:
  ret ptr addrspace(1) %node
}

define internal i64 @sum(ptr addrspace(1) %node) #0 gc "statepoint-example" {
start:
  %is_null = icmp eq ptr addrspace(1) %node, null
  br i1 %is_null, label %leaf, label %branch
leaf:
  ret i64 0
branch:
  %garbage = call ptr addrspace(1) @allocate()
  %numbers_field = getelementptr %Node, ptr addrspace(1) %node, i64 0, i32 1
  %left_field = getelementptr %Node, ptr addrspace(1) %node, i64 0, i32 2
  %right_field = getelementptr %Node, ptr addrspace(1) %node, i64 0, i32 3
  %left = load ptr addrspace(1), ptr addrspace(1) %left_field
  %right = load ptr addrspace(1), ptr addrspace(1) %right_field
  %left_sum = call i64 @sum(ptr addrspace(1) %left)
  %right_sum = call i64 @sum(ptr addrspace(1) %right)
  %numbers = load <4 x i64>, ptr addrspace(1) %numbers_field, align 8
  %own = call i64 @llvm.vector.reduce.add.v4i64(<4 x i64> %numbers)
  %below = add i64 %left_sum, %right_sum
  %total = add i64 %own, %below
  ret i64 %total
}

define i64 @run(i64 %depth) #0 gc "statepoint-example" {
  %tree = call ptr addrspace(1) @tree(i64 %depth)
  %total = call i64 @sum(ptr addrspace(1) %tree)
  ret i64 %total
}

declare i64 @llvm.vector.reduce.add.v4i64(<4 x i64>)

attributes #0 = { uwtable }
