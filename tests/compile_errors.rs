//! What the compiler says about a wrong body. `TRYBUILD=overwrite` records the messages anew.

#[test]
#[ignore = "the layout changes with the compiler: CI runs it"]
fn a_wrong_body_is_told_what_to_do() {
    let cases = trybuild::TestCases::new();
    cases.compile_fail("tests/compile_errors/*.rs");
    #[cfg(feature = "save")]
    cases.compile_fail("tests/compile_errors/saved/*.rs");
}
