//! Static TLS is one small area for the whole process, so this test has a program to itself.

mod support;

use jitcore::Engine;
use support::{assert_refused, call, object};

#[test]
fn running_out_is_an_error_and_disposing_gives_it_back() {
    let source = "__thread _Alignas(32) long v[25] = {41}; long f(void) { return ++*v + (long)v % 32; }";
    let (engine, bytes) = (Engine::new().unwrap(), object("a.c", source, "-fPIE -ftls-model=local-exec"));
    let link = |n: usize| engine.library(&n.to_string()).object(&bytes).link();
    let (mut random, mut counts) = (fastrand::Rng::with_seed(4), Vec::new());
    for _ in 0..10 {
        let mut libraries: Vec<_> = (0..100).map_while(|n| link(n).ok()).collect();
        assert_refused(link(100), &["static TLS", "-fPIC"]);
        let use_each = || libraries.iter().for_each(|library| assert_eq!(call(library, "f"), 42));
        use_each();
        std::thread::scope(|scope| scope.spawn(use_each).join().unwrap());
        counts.push(libraries.len());
        random.shuffle(&mut libraries);
    }
    assert!(counts[0] >= 4 && counts.iter().all(|&count| count == counts[0]), "{counts:?}");
}
