//! Runs this crate, its peers and hand-written systems on the same work, and prints Markdown.
//!
//! Arguments narrow the run: numbers choose entity counts, and words choose sections by name.
//! An argument that ends in `.svg` is where the chart goes.

mod chart;
mod harness;
mod heap;
#[path = "../../tests/common/loads.rs"]
mod loads;
mod report;
mod rollback;
mod saved;
mod work;

use harness::{Row, Work};

fn main() {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let chart_path = args.iter().find(|arg| arg.ends_with(".svg"));
    let sizes: Vec<usize> = args.iter().filter_map(|arg| arg.parse().ok()).collect();
    let names: Vec<_> = args.iter().filter(|arg| arg.chars().all(char::is_alphabetic)).collect();
    let wanted = |name: &str| names.is_empty() || names.iter().any(|arg| *arg == name);

    let mut rows: Vec<Row> = Vec::new();
    report::frame_header();
    for work in work::ALL.iter().filter(|work: &&Work| wanted(work.name)) {
        for &entities in if sizes.is_empty() { work.sizes } else { &sizes } {
            rows.push(harness::compare(work, entities));
            report::frame_row(&rows[rows.len() - 1]);
        }
    }
    for (name, section) in report::SECTIONS {
        if wanted(name) {
            section();
        }
    }
    if let Some(path) = chart_path {
        chart::draw(path, &rows).expect("the chart could not be written");
    }
}
