//! The picture: for each scenario, the load on the failing target beside the runs that have finished.

use plotters::coord::Shift;
use plotters::prelude::*;

use super::client::Strategy;
use super::experiment::Comparison;
use super::format::name;
use super::timeline::Timeline;

const WIDTH: u32 = 1000;
const SCENARIO_HEIGHT: u32 = 380;
const FONT: &str = "sans-serif";
const INK: RGBColor = RGBColor(40, 40, 40);
const GRID: RGBColor = RGBColor(228, 228, 228);
const FAULT: RGBColor = RGBColor(253, 236, 234);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;
/// A strategy's value at each time, in seconds.
type Line = (Strategy, Vec<(f64, f64)>);

/// An SVG document of each comparison's first seed.
pub(crate) fn draw(comparisons: &[Comparison], seed: u64) -> Result<String, DrawingAreaErrorKind<std::io::Error>> {
    let mut svg = String::new();
    {
        let size = (WIDTH, SCENARIO_HEIGHT * comparisons.len() as u32);
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        for (area, comparison) in page.split_evenly((comparisons.len(), 1)).iter().zip(comparisons) {
            scenario(area, comparison, seed)?;
        }
        page.present()?;
    }
    Ok(svg)
}

fn scenario(area: &Area<'_>, comparison: &Comparison, seed: u64) -> Drawn {
    let Comparison { scenario, results, .. } = comparison;
    area.draw_text(&scenario.to_string(), &(FONT, 20, FontStyle::Bold).into_font().color(&INK), (16, 14))?;
    let subtitle = format!("Simulated, seed {seed}: {}", scenario.workload);
    area.draw_text(&subtitle, &(FONT, 16).into_font().color(&INK), (16, 38))?;
    for (row, x) in results.iter().zip((16..).step_by(135)) {
        area.draw(&PathElement::new([(x, 73), (x + 24, 73)], pen(row.strategy)))?;
        area.draw_text(&name(&row.strategy), &(FONT, 16).into_font().color(&INK), (x + 30, 67))?;
    }

    // Slices twice as wide as the widest, which evens out noise and treats every strategy alike.
    let width = 2 * results.iter().map(|row| row.timeline.width).max().unwrap_or_default();
    let (mut load, mut finished) = (Vec::new(), Vec::new());
    for row in results {
        let mut timeline = row.timeline.clone();
        while timeline.width < width {
            timeline.coarsen();
        }
        load.push((row.strategy, request_rate(&timeline)));
        finished.push((row.strategy, share_finished(&timeline, scenario.workload.agents)));
    }
    let end = finished.iter().flat_map(|(_, points)| points).map(|(time, _)| *time).fold(1.0, f64::max);
    for (_, points) in &mut finished {
        points.extend(points.last().map(|(_, share)| (end, *share)));
    }
    let fault = scenario.fault.end().map(|over| [scenario.fault.start, over].map(|time| time.as_secs_f64().min(end)));
    let (left, right) = area.margin(90, 6, 6, 14).split_horizontally(WIDTH / 2 - 10);
    panel(&left, "Requests a second to the primary target", &load, (end, 1.0), fault)?;
    panel(&right, "Runs finished, %", &finished, (end, 100.0), fault)
}

fn request_rate(timeline: &Timeline) -> Vec<(f64, f64)> {
    let width = timeline.width.as_secs_f64();
    let point = |(slice, index): (&super::timeline::Slice, u32)| {
        ((f64::from(index) + 0.5) * width, slice.requests as f64 / width)
    };
    timeline.slices.iter().zip(0..).map(point).collect()
}

fn share_finished(timeline: &Timeline, agents: u32) -> Vec<(f64, f64)> {
    let totals = timeline.slices.iter().scan(0, |total, slice| {
        *total += slice.finished;
        Some(*total as f64 * 100.0 / f64::from(agents))
    });
    (0..).map(|index| f64::from(index) * timeline.width.as_secs_f64()).zip([0.0].into_iter().chain(totals)).collect()
}

/// The axes reach `end` seconds, and at least `least_top`.
fn panel(area: &Area<'_>, title: &str, lines: &[Line], (end, least_top): (f64, f64), fault: Option<[f64; 2]>) -> Drawn {
    let top = 1.04 * lines.iter().flat_map(|(_, points)| points).map(|(_, value)| *value).fold(least_top, f64::max);
    let mut chart = ChartBuilder::on(area)
        .caption(title, (FONT, 17).into_font().color(&INK))
        .margin(6)
        .x_label_area_size(40)
        .y_label_area_size(46)
        .build_cartesian_2d(0.0..end, 0.0..top)?;
    chart.draw_series(fault.map(|[start, over]| Rectangle::new([(start, 0.0), (over, top)], FAULT.filled())))?;
    let short = |value: &f64| ((value * 100.0).round() / 100.0).to_string();
    chart
        .configure_mesh()
        .disable_x_mesh()
        .max_light_lines(0)
        .bold_line_style(GRID)
        .label_style((FONT, 15).into_font().color(&INK))
        .x_labels(10)
        .y_labels(8)
        .x_label_formatter(&short)
        .y_label_formatter(&short)
        .x_desc(if fault.is_some() { "seconds (the fault is shaded)" } else { "seconds" })
        .draw()?;
    for (strategy, points) in lines {
        chart.draw_series(LineSeries::new(points.iter().copied(), pen(*strategy)))?;
    }
    Ok(())
}

/// Okabe and Ito's colours, which colour-blind readers can tell apart.
fn pen(strategy: Strategy) -> ShapeStyle {
    match strategy {
        Strategy::NoRetry => RGBColor(150, 150, 150).stroke_width(2),
        Strategy::OpenaiSdk => RGBColor(204, 121, 167).stroke_width(2),
        Strategy::Langchain => RGBColor(213, 94, 0).stroke_width(2),
        Strategy::Breaker => RGBColor(230, 159, 0).stroke_width(2),
        Strategy::Patient => RGBColor(0, 158, 115).stroke_width(2),
        Strategy::Undaunted => RGBColor(0, 114, 178).stroke_width(4),
    }
}
