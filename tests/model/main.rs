//! Random programs, run on the plugin and on a naive interpreter of the rules. The traces must match.
//!
//! `MODEL_CASES=1000000 cargo test --release --test model -- --nocapture` runs more, and `MODEL_SEED` says where to begin.

mod naive;
mod program;
mod real;

use {program::Case, real::Variant};

fn seeds() -> std::ops::Range<u64> {
    let setting = |name, default: u64| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let first = setting("MODEL_SEED", 0);
    first..first + setting("MODEL_CASES", 1000)
}

#[test]
fn a_handle_a_name_an_idle_group_or_bystanders_change_no_trace() {
    for seed in seeds().step_by(10) {
        let case = Case::generate(seed);
        let plain = real::run(&case, Variant::Plain);
        let variants = [Variant::Handles, Variant::Names, Variant::IdleGroup];
        for variant in variants.into_iter().chain((seed % 100 < 10).then_some(Variant::Bystanders)) {
            assert_eq!(real::run(&case, variant), plain, "seed {seed} with {variant:?}");
        }
    }
}

#[cfg(feature = "save")]
#[test]
fn a_save_and_load_of_everything_at_any_point_changes_no_trace() {
    let traces =
        |case: &Case, seed| [false, true].map(|loads| real::run(case, Variant::Saved { seed, loads }));
    let differs = |case: &Case, seed| matches!(traces(case, seed), [unbroken, loaded] if unbroken != loaded);
    let explain = |&seed: &u64| {
        let find_loads = |case: &Case| (seed..seed + 4).find(|&loads| differs(case, loads));
        let case = cut_down(Case::generate(seed), |case| find_loads(case).is_some());
        let [unbroken, loaded] = traces(&case, find_loads(&case).unwrap_or(seed));
        let loads = real::saved::LOG.take();
        format!("{case:?}\nloads at {loads:?}\nunbroken {unbroken:?}\nloaded   {loaded:?}\n")
    };
    // These skip a parent whose branch is on another entity, during a load. Few others do.
    let rare = [7_000_016, 7_000_364];
    let differing: Vec<_> =
        seeds().step_by(2).chain(rare).filter(|&seed| differs(&Case::generate(seed), seed)).collect();
    let first: String = differing.iter().take(8).map(explain).collect();
    assert!(differing.is_empty(), "seeds {differing:?} differ. The first, cut down:\n{first}");
}

#[test]
fn the_plugin_agrees_with_the_rules() {
    let seeds = seeds();
    let (mut lines, mut unspecified, mut differing) = (0, 0, Vec::new());
    for seed in seeds.clone() {
        let case = Case::generate(seed);
        let trace = real::run(&case, Variant::Plain);
        match naive::run(&case) {
            None => unspecified += 1,
            Some(expected) if settled(expected.clone()) != settled(trace.clone()) => differing.push(seed),
            Some(_) => {}
        }
        for (made, undone) in [("make", "drop"), ("register", "clean")] {
            assert_eq!(objects(&trace, made), objects(&trace, undone), "seed {seed}: not exactly once");
        }
        lines += trace.len() as u64;
    }
    if let Some(&seed) = differing.first() {
        panic!("seeds {differing:?} differ. The first, cut down:\n{}", explain(Case::generate(seed)));
    }
    let cases = seeds.end - seeds.start;
    println!("{cases} cases, {lines} lines of trace, {unspecified} cases that the rules leave open");
    assert!(lines > 20 * cases && unspecified <= cases / 50, "the programs prove too little");
}

/// Sorts the drops and the report that follow a panic, and puts them before the clean-ups. Rust's
/// unwinding does some of those drops, and the rules do not say how many.
fn settled(mut trace: Vec<String>) -> Vec<String> {
    for after_panic in trace.split_mut(|line| line.ends_with("panic")).skip(1) {
        let is_ending = |line: &&String| ["drop", "error", "clean"].iter().any(|verb| line.contains(verb));
        let count = after_panic.iter().take_while(is_ending).count();
        after_panic[..count].sort_by_key(|line| (!line.contains("clean")).then(|| line.clone()).ok_or(()));
    }
    trace
}

fn cut_down(mut case: Case, differs: impl Fn(&Case) -> bool) -> Case {
    while let Some(smaller) = (0..).map_while(|part| case.without(part)).find(&differs) {
        case = smaller;
    }
    case
}

fn explain(case: Case) -> String {
    let differs = |case: &Case| {
        naive::run(case).is_some_and(|trace| settled(trace) != settled(real::run(case, Variant::Plain)))
    };
    let case = cut_down(case, differs);
    format!(
        "{case:?}\nthe plugin gave {:?}\nthe rules give  {:?}",
        real::run(&case, Variant::Plain),
        naive::run(&case)
    )
}

/// What a verb was done to, from lines such as `3 main: drop 7`.
fn objects<'a>(trace: &'a [String], verb: &str) -> Vec<&'a str> {
    let mut found: Vec<_> =
        trace.iter().filter_map(|line| line.split_once(": ")?.1.strip_prefix(verb)).collect();
    found.sort_unstable();
    found
}
