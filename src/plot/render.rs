//! Draws a figure with plotters.

use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::Plot;
use super::figure::{Figure, GREY, INK, Mark, Panel, Shape};
use crate::chain::Chain;

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// plotters rounds to whole units, which makes curves jagged unless a pixel has several.
const UNITS_PER_PIXEL: f64 = 4.0;
/// The size of text, a generous width for its letters, and the height of its lines, in pixels.
const TEXT: f64 = 11.0;
const LETTER: f64 = 6.8;
const LINE: f64 = 15.0;
const TITLE_HEIGHT: f64 = 30.0;
const SWATCH: f64 = 22.0;

fn units(pixels: f64) -> i32 {
    (pixels * UNITS_PER_PIXEL).round() as i32
}

fn font(size: f64, colour: &RGBColor) -> TextStyle<'static> {
    // The SVG backend divides sizes by 1.24.
    ("sans-serif", f64::from(units(size)) * 1.24).into_font().color(colour)
}

fn write(area: &Area, text: &str, style: TextStyle, side: HPos, (x, y): (f64, f64)) -> Drawn {
    area.draw_text(text, &style.pos(Pos::new(side, VPos::Center)), (units(x), units(y)))
}

fn width_of(text: &str) -> f64 {
    // Letters from the East Asian scripts on are twice as wide.
    text.chars().map(|letter| if letter < '\u{2e80}' { LETTER } else { 2.0 * LETTER }).sum()
}

/// `size`, or less if `text` would then need more than `room`.
fn fitted(size: f64, text: &str, room: f64) -> f64 {
    size.min(TEXT * room / width_of(text).max(1.0)).max(5.0)
}

impl Figure {
    /// With a note if the chain's draws are only approximate.
    pub fn render_of(self, chain: &Chain) -> Plot {
        self.note(chain.view().approximation().map(|_| "The draws are approximate.".to_owned()))
            .render()
    }

    pub fn render(&self) -> Plot {
        let width = self.panel_size.0 * self.columns as f64;
        let legend = self.legend(width);
        let top = legend.last().map_or(TITLE_HEIGHT, |(_, (_, y))| y + LINE);
        let bottom = top + self.panel_size.1 * self.panels.len().div_ceil(self.columns) as f64;
        let height = bottom + LINE * self.notes.len() as f64 + 6.0;
        let size = (units(width) as u32, units(height) as u32);

        let mut svg = String::new();
        let draw = |root: Area| -> Drawn {
            root.fill(&WHITE)?;
            write(&root, self.title, font(15.0, &INK), HPos::Left, (10.0, 15.0))?;
            legend.iter().try_for_each(|&(mark, at)| draw_entry(&root, mark, at))?;
            self.draw_panels(&root, top)?;
            for (line, note) in self.notes.iter().enumerate() {
                let at = (10.0, bottom + LINE * (line as f64 + 0.5));
                write(&root, note, font(TEXT, &RGBColor(90, 90, 90)), HPos::Left, at)?;
            }
            root.present()
        };
        draw(SVGBackend::with_string(&mut svg, size).into_drawing_area())
            .expect("a string takes whatever is written to it");

        // Shrinks the drawing to its size in pixels, and drops attributes that say nothing.
        // Text cannot match these patterns, as its quotes are escaped.
        let in_units = format!(r#"width="{}" height="{}""#, size.0, size.1);
        let in_pixels = format!(
            r#"role="img" aria-label="{}" stroke-linejoin="round" width="{width}" height="{height}""#,
            self.title
        );
        let svg = svg.replacen(&in_units, &in_pixels, 1).replace(r#" opacity="1""#, "");
        Plot { title: self.title, svg: svg.replace(r#" stroke="none" stroke-width="1""#, "") }
    }

    /// One mark for each label, and where its entry starts.
    fn legend(&self, width: f64) -> Vec<(&Mark, (f64, f64))> {
        let mut entries: Vec<(&Mark, (f64, f64))> = Vec::new();
        let (mut x, mut y) = (10.0, TITLE_HEIGHT + 8.0);
        for mark in self.panels.iter().flatten().flat_map(|panel| &panel.marks) {
            if mark.label.is_empty() || entries.iter().any(|entry| entry.0.label == mark.label) {
                continue;
            }
            let length = SWATCH + 14.0 + width_of(&mark.label);
            if x + length > width {
                (x, y) = (10.0, y + LINE + 2.0);
            }
            entries.push((mark, (x, y)));
            x += length;
        }
        entries
    }

    fn draw_panels(&self, root: &Area, top: f64) -> Drawn {
        let (width, height) = self.panel_size;
        // Equal margins keep the panels in line.
        let panels = || self.panels.iter().flatten();
        let ticks = panels().flat_map(|panel| &panel.y.ticks).map(|tick| width_of(&tick.1));
        let left = ticks.fold(0.0, f64::max) + 27.0;
        let above = LINE * panels().map(|panel| panel.caption.len()).max().unwrap_or(0) as f64;
        for (index, panel) in self.panels.iter().enumerate() {
            let Some(panel) = panel else { continue };
            let (row, column) = (index / self.columns, index % self.columns);
            let corner = (units(width * column as f64), units(top + height * row as f64));
            let area = root.clone().shrink(corner, (units(width), units(height)));
            for (line, text) in panel.caption.iter().enumerate() {
                let at = (width - 14.0, LINE * (line as f64 + 0.6));
                write(&area, text, font(fitted(TEXT - 0.5, text, width), &INK), HPos::Right, at)?;
            }
            draw_panel(
                &area.margin(units(above + 5.0), units(7.0), units(6.0), units(14.0)),
                panel,
                left,
            )?;
        }
        Ok(())
    }
}

fn draw_panel(area: &Area, panel: &Panel, left: f64) -> Drawn {
    // Long numbers on a narrow axis would run into each other.
    let mut x = panel.x.clone();
    let room = f64::from(area.dim_in_pixel().0) / UNITS_PER_PIXEL - left;
    let longest = x.ticks.iter().map(|tick| width_of(&tick.1) + 4.0).fold(0.0, f64::max);
    let step = (longest * x.ticks.len() as f64 / room.max(1.0)).ceil().max(1.0);
    x.ticks = x.ticks.into_iter().step_by(step as usize).collect();

    let height = f64::from(area.dim_in_pixel().1) / UNITS_PER_PIXEL;
    let size = fitted(fitted(TEXT + 1.0, &x.label, room + 30.0), &panel.y.label, height);

    let mut chart = ChartBuilder::on(area)
        .x_label_area_size(units(35.0))
        .y_label_area_size(units(left))
        .build_cartesian_2d(x, panel.y.clone())?;
    chart
        .configure_mesh()
        .disable_mesh()
        .axis_style(GREY.stroke_width(units(1.0) as u32))
        .set_all_tick_mark_size(units(3.0))
        .label_style(font(TEXT - 0.5, &RGBColor(68, 68, 68)))
        .axis_desc_style(font(size, &INK))
        .x_desc(&panel.x.label)
        .y_desc(&panel.y.label)
        .x_label_formatter(&|&x| panel.x.tick_text(x))
        .y_label_formatter(&|&y| panel.y.tick_text(y))
        .draw()?;
    let (x0, y0) = area.get_base_pixel();
    panel.marks.iter().try_for_each(|mark| {
        let places = mark.points.iter().map(|point| chart.backend_coord(point));
        draw_mark(area, mark.shape, mark.colour, places.map(|(x, y)| (x - x0, y - y0)).collect())
    })
}

fn draw_entry(root: &Area, mark: &Mark, (x, y): (f64, f64)) -> Drawn {
    let end = x + SWATCH - 4.0;
    let sample = match mark.shape {
        Shape::Line(_) | Shape::Dashed(_) | Shape::Segments(_) => vec![(x, y), (end, y)],
        Shape::Polygon => vec![(x, y - 5.0), (end, y - 5.0), (end, y + 5.0), (x, y + 5.0)],
        Shape::Boxes => vec![(x, y - 5.0), (end, y + 5.0)],
        Shape::Dots(_) | Shape::Triangles => vec![(end - 5.0, y)],
    };
    // A thin line is too faint to show its colour.
    let shape = match mark.shape {
        Shape::Line(width) => Shape::Line(width.max(2.0)),
        shape => shape,
    };
    draw_mark(
        root,
        shape,
        mark.colour,
        sample.into_iter().map(|(x, y)| (units(x), units(y))).collect(),
    )?;
    write(root, &mark.label, font(TEXT, &INK), HPos::Left, (x + SWATCH, y))
}

fn draw_mark(area: &Area, shape: Shape, colour: RGBAColor, mut places: Vec<(i32, i32)>) -> Drawn {
    let (stroke, fill) = (|width| colour.stroke_width(units(width) as u32), colour.filled());
    match shape {
        Shape::Line(width) => {
            places.dedup();
            area.draw(&PathElement::new(places, stroke(width)))
        }
        Shape::Dashed(dash) => {
            area.draw(&DashedPathElement::new(places, units(dash), units(3.5), stroke(1.5)))
        }
        Shape::Segments(width) => {
            places.chunks(2).try_for_each(|ends| area.draw(&PathElement::new(ends, stroke(width))))
        }
        Shape::Polygon => area.draw(&Polygon::new(places, fill)),
        Shape::Boxes => places
            .as_chunks()
            .0
            .iter()
            .try_for_each(|&corners| area.draw(&Rectangle::new(corners, fill))),
        Shape::Dots(radius) => {
            places.into_iter().try_for_each(|at| area.draw(&Circle::new(at, units(radius), fill)))
        }
        Shape::Triangles => places
            .into_iter()
            .try_for_each(|at| area.draw(&TriangleMarker::new(at, units(3.5), fill))),
    }
}
