//! Cost against entity count, one panel for each kind of work.

use crate::harness::{Contender, Row};
use plotters::prelude::*;

const COLORS: [RGBColor; 4] =
    [RGBColor(0, 114, 178), RGBColor(213, 94, 0), RGBColor(204, 121, 167), RGBColor(90, 90, 90)];

pub fn draw(path: &str, rows: &[Row]) -> Result<(), Box<dyn std::error::Error>> {
    let page = SVGBackend::new(path, (1080, 640)).into_drawing_area();
    page.fill(&WHITE)?;
    let works = rows.chunk_by(|a, b| a.work.title == b.work.title).filter(|rows| rows.len() > 1);
    for (rows, panel) in works.zip(page.split_evenly((2, 3))) {
        let mut chart = ChartBuilder::on(&panel)
            .caption(rows[0].work.title.replace('`', ""), ("sans-serif", 18))
            .margin(14)
            .x_label_area_size(36)
            .y_label_area_size(56)
            .build_cartesian_2d((1e3..1e5).log_scale(), (1.0..1e6).log_scale())?;
        let short = |value: &f64| match value {
            1e6.. => format!("{}M", value / 1e6),
            1e3.. => format!("{}k", value / 1e3),
            _ => format!("{value}"),
        };
        (chart.configure_mesh().max_light_lines(0).label_style(("sans-serif", 14)))
            .x_desc("entities")
            .y_desc("µs per update")
            .x_label_formatter(&short)
            .y_label_formatter(&short)
            .draw()?;
        for (contender, color) in Contender::ALL.into_iter().zip(COLORS) {
            let points = rows.iter().filter_map(|row| Some((row.entities as f64, row.time(contender)?)));
            let style = color.filled().stroke_width(2);
            chart
                .draw_series(LineSeries::new(points, style).point_size(3))?
                .label(contender.name())
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], style));
        }
        if rows[0].work.name == "plain" {
            let mut legend = chart.configure_series_labels();
            legend
                .position(SeriesLabelPosition::UpperLeft)
                .background_style(WHITE)
                .label_font(("sans-serif", 14));
            legend.draw()?;
        }
    }
    Ok(page.present()?)
}
