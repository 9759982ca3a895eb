//! Tiers in a namespace.
#![allow(unsafe_code)]

use jitcore::Tier;
use jitcore::compile::{Level, Settings};
use jitcore::namespace::{Found, Module, Namespace, Options};

use crate::llvm::engine_with;

const STEP: &str = "@own = thread_local global i64 0  @shared = weak global i64 100
    define i64 @step() { %a = load i64, ptr @own  %b = add i64 %a, 1  store i64 %b, ptr @own  ret i64 %b }
    define i64 @same_module() { %a = call i64 @step()  ret i64 %a }";
const USER: &str = "@own = external thread_local global i64  @shared = weak global i64 0  declare i64 @step()
    define i64 @user() { %a = call i64 @step()  %b = load i64, ptr @own  %c = atomicrmw add ptr @shared, i64 100 seq_cst
        %d = add i64 %a, %b  %e = add i64 %c, %d  ret i64 %e }";

fn namespace(options: Options) -> Option<Namespace> {
    let engine = engine_with(Settings::default().level(Level::Tiered))?;
    let space = Namespace::new(engine.into(), options.on_failure(|_, error| panic!("{error}"))).unwrap();
    [STEP, USER].into_iter().for_each(|ir| add(&space, ir));
    Some(space)
}

fn add(space: &Namespace, ir: &str) {
    // SAFETY: the modules have no constructors.
    unsafe { space.add(Module::ir(ir)) }.unwrap();
}

fn call(found: &Found) -> i64 {
    // SAFETY: the modules' functions have this type.
    unsafe { std::mem::transmute::<u64, extern "C" fn() -> i64>(found.address)() }
}

fn tier(found: &Found) -> Tier {
    found.library.as_ref().unwrap().tier()
}

fn optimize(found: &Found) {
    found.library.as_ref().unwrap().optimize().unwrap();
}

#[test]
fn each_module_moves_by_itself_and_keeps_what_it_shares() {
    for options in [Options::default(), Options::default().redefinable()] {
        let Some(space) = namespace(options) else { return };
        let [user, step] = ["user", "step"].map(|name| space.lookup(name).unwrap());
        assert_eq!(call(&user), 102);
        optimize(&user);
        assert_eq!((tier(&user), tier(&step), call(&user)), (Tier::Optimized, Tier::First, 204));
        optimize(&step);
        assert_eq!((tier(&step), call(&step), call(&user)), (Tier::Optimized, 3, 308));
        assert_eq!(space.lookup("user").unwrap().address, user.address);
    }
}

#[test]
fn llvms_code_reaches_a_redefinition() {
    let Some(space) = namespace(Options::default().redefinable()) else { return };
    let [user, same_module, step] = ["user", "same_module", "step"].map(|name| space.lookup(name).unwrap());
    [&user, &same_module].into_iter().for_each(optimize);
    add(&space, "define i64 @step() { ret i64 7 }");
    assert_eq!((call(&user), call(&same_module), tier(&step)), (107, 7, Tier::First));
}
