//! Wall time against size: a row of panels for each format, all on the same logarithmic axes.

use crate::Series;
use crate::command::format_name;
use crate::tools::Tool;
use anyhow::Result;
use kernmill_scenes::Dialect;
use plotters::coord::Shift;
use plotters::prelude::*;
use std::ops::Range;
use std::path::Path;

const PANEL: (u32, u32) = (250, 250);
const LEGEND_HEIGHT: u32 = 36;
const LEGEND_STEP: u32 = 150;
const FONT: (&str, u32) = ("sans-serif", 15);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

/// They can be told apart with any kind of colour blindness.
fn colour(tool: Tool) -> RGBColor {
    match tool {
        Tool::Kernmill => RGBColor(0, 114, 178),
        Tool::Opt => RGBColor(213, 94, 0),
        Tool::OptOnBitcode => RGBColor(230, 159, 0),
        Tool::SpirvOpt => RGBColor(204, 121, 167),
    }
}

pub fn draw(path: &Path, all: &[Series]) -> Result<()> {
    let rows = || all.iter().flat_map(|series| &series.rows);
    let sizes = span(rows().map(|row| row.instructions.max(1) as f64));
    let times = span(rows().flat_map(|row| &row.outcomes).filter_map(|(_, outcome)| outcome.seconds()));
    let formats = Dialect::ALL.map(|dialect| all.iter().filter(|series| series.dialect == dialect).collect::<Vec<_>>());
    let columns = formats[0].len().max(formats[1].len()).max(3);
    let root = SVGBackend::new(path, (PANEL.0 * columns as u32, PANEL.1 * 2 + LEGEND_HEIGHT)).into_drawing_area();
    root.fill(&WHITE)?;
    let (legend, panels) = root.split_vertically(LEGEND_HEIGHT);
    draw_legend(&legend)?;
    for (areas, format) in panels.split_evenly((2, columns)).chunks(columns).zip(formats) {
        for (area, series) in areas.iter().zip(format) {
            draw_panel(area, series, sizes.clone(), times.clone())?;
        }
    }
    Ok(root.present()?)
}

/// With a margin.
fn span(values: impl Iterator<Item = f64>) -> Range<f64> {
    let (least, most) = values.fold((f64::MAX, 0.0), |(least, most), value| (value.min(least), value.max(most)));
    least / 1.5..most * 1.5
}

fn draw_legend(area: &Area) -> Result<()> {
    let mut places = (20..).step_by(LEGEND_STEP as usize).map(|x| EmptyElement::at((x, 18)));
    for (tool, place) in [Tool::Kernmill, Tool::Opt, Tool::OptOnBitcode, Tool::SpirvOpt].into_iter().zip(&mut places) {
        area.draw(&(place + Circle::new((0, 0), 4, colour(tool).filled()) + Text::new(tool.name(), (10, -5), FONT)))?;
    }
    let place = places.next().expect("the places have no end");
    Ok(area.draw(&(place + TriangleMarker::new((0, 0), 6, BLACK) + Text::new("stopped: at least", (10, -5), FONT)))?)
}

fn draw_panel(area: &Area, series: &Series, sizes: Range<f64>, times: Range<f64>) -> Result<()> {
    let title = format!("{}, {}", series.scene.map_or("Programs", |scene| scene.name), format_name(series.dialect));
    let mut chart = ChartBuilder::on(area)
        .caption(title, (FONT.0, 17))
        .margin(8)
        .x_label_area_size(38)
        .y_label_area_size(48)
        .build_cartesian_2d(sizes.log_scale(), times.log_scale())?;
    chart
        .configure_mesh()
        .light_line_style(TRANSPARENT)
        .bold_line_style(BLACK.mix(0.1))
        .label_style((FONT.0, 14))
        .x_desc("instructions")
        .x_labels(6)
        .y_labels(7)
        .x_label_formatter(&|&size| match size {
            1e6.. => format!("{}M", size / 1e6),
            1e3.. => format!("{}k", size / 1e3),
            _ => size.to_string(),
        })
        .y_label_formatter(&|&time| if time < 1.0 { format!("{:.0} ms", time * 1e3) } else { format!("{time:.0} s") })
        .draw()?;
    for &tool in Tool::of(series.dialect) {
        let points = series.rows.iter().filter_map(|row| {
            Some(((row.instructions as f64, row.outcome(tool).seconds()?), row.outcome(tool).is_lower_bound()))
        });
        if series.scene.is_some() {
            chart.draw_series(LineSeries::new(points.clone().map(|(at, _)| at), colour(tool).stroke_width(2)))?;
        }
        let (bounds, exact): (Vec<_>, Vec<_>) = points.partition(|&(_, is_lower_bound)| is_lower_bound);
        chart.draw_series(exact.iter().map(|&(at, _)| Circle::new(at, 3, colour(tool).filled())))?;
        chart.draw_series(bounds.iter().map(|&(at, _)| TriangleMarker::new(at, 7, colour(tool).filled())))?;
    }
    Ok(())
}
