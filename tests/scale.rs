//! Large loads finish in the right frame, and ten times the load takes about ten times the memory.
//! How long they take is in the benchmark's `scale` section, which runs the same loads.

#[path = "common/loads.rs"]
mod loads;

fn check(divisor: usize) {
    for &(name, full, load) in loads::ALL {
        let peak = |count: usize| allocation_counter::measure(|| load(count)).bytes_max as f64;
        let ratio = peak(full / divisor) / peak(full / divisor / 10);
        assert!(ratio < 15.0, "{name}: ten times the load took {ratio} times the memory");
    }
}

#[test]
fn loads_scale() {
    check(20);
}

#[test]
#[ignore = "slow: CI runs it in a release build"]
fn full_loads_scale() {
    check(1);
}
