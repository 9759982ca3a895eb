//! Tarjan's strongly connected components, without recursion.

const UNSEEN: u32 = u32::MAX;
/// Higher than any position on the stack.
const FINISHED: u32 = u32::MAX - 1;

/// Gives `visit` each set of nodes that reach each other, after every set that it reaches.
pub fn for_each_component<'a, E>(
    count: usize,
    roots: impl Iterator<Item = usize>,
    edges: impl Fn(usize) -> &'a [usize],
    mut visit: impl FnMut(&mut [usize]) -> Result<(), E>,
) -> Result<(), E> {
    if count == 1 {
        return visit(&mut [0]);
    }
    // For a node on the stack, the lowest position there that it is known to reach.
    let mut lowest = vec![UNSEEN; count];
    let (mut stack, mut path) = (Vec::new(), Vec::new());
    for root in roots {
        let mut next = Some(root).filter(|&root| lowest[root] == UNSEEN);
        loop {
            if let Some(node) = next.take() {
                lowest[node] = stack.len() as u32;
                path.push((node, stack.len(), edges(node)));
                stack.push(node);
            }
            let Some(&mut (node, position, ref mut rest)) = path.last_mut() else { break };
            match rest.first() {
                Some(&other) if lowest[other] == UNSEEN => next = Some(other),
                Some(&other) => (lowest[node], *rest) = (lowest[node].min(lowest[other]), &rest[1..]),
                None => {
                    path.pop();
                    if lowest[node] == position as u32 {
                        visit(&mut stack[position..])?;
                        stack.drain(position..).for_each(|member| lowest[member] = FINISHED);
                    }
                }
            }
        }
    }
    Ok(())
}

#[test]
fn components_agree_with_reachability() {
    let mut random = fastrand::Rng::with_seed(16);
    for _ in 0..300 {
        let count = random.usize(1..12);
        let edges: Vec<Vec<_>> =
            (0..count).map(|_| (0..random.usize(..3)).map(|_| random.usize(..count)).collect()).collect();
        let mut reaches: Vec<u32> = (0..count).map(|node| 1 << node).collect();
        for node in (0..count * count).map(|step| step % count) {
            reaches[node] = edges[node].iter().fold(reaches[node], |all, &other| all | reaches[other]);
        }
        let mut visited = 0;
        let visit = |members: &mut [usize]| {
            let (first, set) = (members[0], members.iter().map(|member| 1 << member).sum::<u32>());
            let is_mutual = |other: &usize| reaches[first] >> other & reaches[*other] >> first & 1 == 1;
            assert_eq!(set, (0..count).filter(is_mutual).map(|member| 1 << member).sum());
            assert_eq!((visited & set, reaches[first] & !set & !visited), (0, 0));
            visited |= set;
            Ok::<_, ()>(())
        };
        for_each_component(count, 0..count, |node| &edges[node], visit).unwrap();
        assert_eq!(visited, (1 << count) - 1);
    }
}
