//! Stack-map lookups beside wasmtime-environ's, and walks beside `_Unwind_Backtrace`. jitcore is called through
//! `libjitcore.so`, and wasmtime-environ is inlined. The argument is the object of `guest.ll`.

use std::ffi::CString;
use std::hint::black_box;
use std::ptr::{null, null_mut};
use std::time::Instant;

use stackmaps_bench::*;

const QUERIES: usize = 1 << 17;
const SP: u64 = 0x1000;
const DEPTH: usize = 1000;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(Handle, Handle) -> i32, context: Handle) -> i32;
}

/// For each contender, the median nanoseconds for one of its `items`. They take turns, so that drift hits all alike.
fn race<const N: usize>(items: usize, contenders: [&dyn Fn() -> u64; N]) -> [f64; N] {
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..21 {
        for (samples, contender) in samples.iter_mut().zip(contenders) {
            let start = Instant::now();
            black_box(contender());
            samples.push(start.elapsed());
        }
    }
    samples.map(|mut samples| {
        samples.sort();
        samples[samples.len() / 2].as_nanos() as f64 / items as f64
    })
}

fn shuffled(addresses: &[u64]) -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(2);
    (0..QUERIES).map(|_| addresses[random.usize(..addresses.len())]).collect()
}

/// Adds up the addresses of each safepoint's slots, which a collector would go on to read.
fn look_up(queries: &[u64], find: impl Fn(u64, *mut Safepoint) -> bool) -> u64 {
    let (mut found, mut slots) = (Safepoint::default(), [0; 32]);
    let sum_slots = |&address: &u64| {
        assert!(find(address, &raw mut found));
        // SAFETY: the map is alive, and the array has the room given.
        let count = unsafe { jitcore_safepoint_slots(&raw const found, SP, slots.as_mut_ptr(), slots.len()) };
        slots[..count].iter().sum::<u64>()
    };
    queries.iter().map(sum_slots).sum()
}

fn by_address(queries: &[u64]) -> u64 {
    // SAFETY: `found` is writable.
    look_up(queries, |address, found| unsafe { jitcore_find_safepoint(address, found) })
}

/// The process's private memory, which includes the tables that jitcore maps for itself.
fn resident_bytes() -> f64 {
    // SAFETY: neither has preconditions.
    let page_size = unsafe {
        libc::malloc_trim(0);
        libc::sysconf(libc::_SC_PAGESIZE)
    };
    let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
    let pages: Vec<f64> = pages.split_whitespace().map(|count| count.parse().unwrap()).collect();
    (pages[1] - pages[2]) * page_size as f64
}

fn one_map() {
    const CODE: u64 = 1 << 40;
    println!(
        "\nFinding a safepoint and its slots in a registered map, in random order (ns; target 2x at 100,000)"
    );
    println!("  safepoints  wasmtime-environ  in the map   ratio  from the address   ratio  index / section");
    for count in [100, 10_000, 100_000] {
        let calls = generate(&mut fastrand::Rng::with_seed(1), count, 32);
        let section = build(&calls);
        let queries = shuffled(&calls.iter().map(|call| CODE + u64::from(call.0)).collect::<Vec<_>>());
        let (data, len, code_size) = (section.as_ptr(), section.len(), calls[count - 1].0.into());
        // SAFETY: the section outlives the handles, which are used until they are disposed of.
        unsafe {
            let before = resident_bytes();
            let registration = must(|error| jitcore_stack_map_register(0, data, len, CODE, code_size, error));
            // A registration copies the section. A small one is lost among the first pages of the process's tables.
            let index = (resident_bytes() - before) / len as f64 - 1.0;
            let index = if count < 1000 { "-".into() } else { format!("{index:.2}") };
            let map = jitcore_stack_map_registered(registration);
            let theirs =
                |&address: &u64| wasmtime_environ::StackMap::lookup((address - CODE) as u32, &section);
            let peer = || {
                queries
                    .iter()
                    .map(|address| {
                        theirs(address).unwrap().offsets().map(|offset| SP + u64::from(offset)).sum::<u64>()
                    })
                    .sum()
            };
            let in_map = || look_up(&queries, |address, found| jitcore_stack_map_find(map, address, found));
            assert_eq!([in_map(), by_address(&queries)], [peer(); 2]);
            let [peer, in_map, anywhere] = race(QUERIES, [&peer, &in_map, &|| by_address(&queries)]);
            let (first, second) = (peer / in_map, peer / anywhere);
            println!(
                "  {count:10}  {peer:16.1}  {in_map:10.1}  {first:5.2}x  {anywhere:16.1}  {second:5.2}x  {index:>15}"
            );
            jitcore_stack_map_unregister(registration);
        }
    }
}

/// Links more copies of the guest, and gives each one's safepoint and function.
fn link(engine: Handle, object: &[u8], numbers: std::ops::Range<usize>) -> (Vec<u64>, Vec<u64>) {
    let input = Input(2, object.as_ptr(), object.len(), null());
    // SAFETY: the arguments follow the header.
    let link_one = |number: usize| unsafe {
        let (name, mut first) = (CString::new(number.to_string()).unwrap(), Safepoint::default());
        let library =
            must(|error| jitcore_link(engine, name.as_ptr(), &input, 1, null(), 0, null_mut(), 0, error));
        assert!(jitcore_stack_map_get(jitcore_library_stack_map(library, 0), 0, &raw mut first));
        (first.address, jitcore_library_symbol(library, c"descend".as_ptr()))
    };
    numbers.map(link_one).unzip()
}

/// Gives the libraries' functions.
fn many_libraries(object: &[u8]) -> Vec<u64> {
    // SAFETY: null options are the defaults.
    let engine = must(|error| unsafe { jitcore_engine_new(null_mut(), error) });
    let few = shuffled(&link(engine, object, 0..100).0);
    let [alone] = race(QUERIES, [&|| by_address(&few)]);
    let (safepoints, functions) = link(engine, object, 100..10_000);
    let all = shuffled(&safepoints);
    let [among_many, spread] = race(QUERIES, [&|| by_address(&few), &|| by_address(&all)]);
    println!("\nLookup from an address, in random order (ns)");
    println!("  100 libraries                          {alone:6.1}");
    println!("  10,000 libraries, asking about 100     {among_many:6.1}  {:5.2}x", among_many / alone);
    println!("  10,000 libraries, asking about all     {spread:6.1}  {:5.2}x", spread / alone);
    functions
}

extern "C" fn time_walks() {
    extern "C" fn count_root(count: Handle, _: Handle) {
        // SAFETY: the context is a counter.
        unsafe { *count.cast::<usize>() += 1 };
    }
    extern "C" fn count_frame(_: Handle, count: Handle) -> i32 {
        count_root(count, null_mut());
        0
    }
    let counted = |least, walk: &dyn Fn(Handle)| {
        let mut count = 0usize;
        walk((&raw mut count).cast());
        assert!(count >= least);
        count as u64
    };
    // SAFETY: the stack is this thread's.
    let ours = |count| _ = must(|error| unsafe { jitcore_walk_roots(null_mut(), count_root, count, error) });
    // SAFETY: the callback only adds to the live counter that it is given.
    let theirs = |count| _ = unsafe { _Unwind_Backtrace(count_frame, count) };
    let [ours, theirs] = race(DEPTH, [&|| counted(2 * DEPTH, &ours), &|| counted(DEPTH, &theirs)]);
    println!("{theirs:17.1}  {ours:7.1}  {:5.2}x", theirs / ours);
}

fn walks(functions: &[u64]) {
    println!("\nA walk of {DEPTH} frames; jitcore also visits two roots in each (ns a frame)");
    println!("  distinct functions  _Unwind_Backtrace  jitcore   ratio");
    for distinct in [1, 10, DEPTH] {
        print!("  {distinct:18}  ");
        let chain = functions[..distinct].iter().copied().cycle().take(DEPTH);
        let chain: Vec<_> = chain.chain([time_walks as *const () as u64]).collect();
        // SAFETY: this is the type of `descend`.
        let descend: extern "C" fn(*const u64, u64, u64) = unsafe { std::mem::transmute(chain[0]) };
        descend(chain[1..].as_ptr(), 8, 16);
    }
}

fn main() {
    one_map();
    match std::env::args_os().nth(1) {
        Some(object) => walks(&many_libraries(&std::fs::read(object).unwrap())),
        None => println!("\nSkipped for lack of llc-22: many libraries, and walks"),
    }
}
