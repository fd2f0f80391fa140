//! What a plot shows, as plain data.

use plotters::style::{Color, RGBAColor, RGBColor};

use super::axis::Axis;

// Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
pub const BLUE: RGBColor = RGBColor(0, 114, 178);
pub const ORANGE: RGBColor = RGBColor(230, 159, 0);
pub const GREEN: RGBColor = RGBColor(0, 158, 115);
pub const PURPLE: RGBColor = RGBColor(204, 121, 167);
pub const SKY: RGBColor = RGBColor(86, 180, 233);
pub const VERMILION: RGBColor = RGBColor(213, 94, 0);
pub const INK: RGBColor = RGBColor(34, 34, 34);
pub const GREY: RGBColor = RGBColor(136, 136, 136);
pub const CHAIN_COLOURS: [RGBColor; 8] = [BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, INK, GREY];

pub type Point = (f64, f64);

/// How points are drawn. Sizes are in pixels.
#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// A line of this width.
    Line(f64),
    /// A line in dashes of this length.
    Dashed(f64),
    /// A line of this width between each pair of points.
    Segments(f64),
    Polygon,
    /// A rectangle between each pair of points.
    Boxes,
    /// Discs of this radius.
    Dots(f64),
    Triangles,
}

pub struct Mark {
    pub shape: Shape,
    pub colour: RGBAColor,
    pub points: Vec<Point>,
    /// Its entry in the legend; empty for none.
    pub label: String,
}

pub struct Panel {
    /// Up to two lines above the panel.
    pub caption: Vec<String>,
    pub x: Axis,
    pub y: Axis,
    pub marks: Vec<Mark>,
}

impl Panel {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { caption: Vec::new(), x, y, marks: Vec::new() }
    }

    /// Adds a mark through those of the points that are finite, if there are any.
    pub fn add(
        &mut self,
        label: &str,
        shape: Shape,
        colour: impl Color,
        points: impl IntoIterator<Item = Point>,
    ) {
        self.add_mark(label, shape, colour.to_rgba(), points.into_iter().collect());
    }

    fn add_mark(&mut self, label: &str, shape: Shape, colour: RGBAColor, mut points: Vec<Point>) {
        let is_finite = |(x, y): &Point| x.is_finite() && y.is_finite();
        if matches!(shape, Shape::Segments(_) | Shape::Boxes) {
            points = points
                .chunks(2)
                .filter(|pair| pair.iter().all(is_finite))
                .flatten()
                .copied()
                .collect();
        }
        points.retain(is_finite);
        if !points.is_empty() {
            self.marks.push(Mark { shape, colour, points, label: label.to_owned() });
        }
    }

    /// Adds an upright line, if `x` is in view.
    pub fn add_rule(&mut self, label: &str, shape: Shape, colour: impl Color, x: f64) {
        if self.x.contains(x) {
            self.add(label, shape, colour, [(x, self.y.lower), (x, self.y.upper)]);
        }
    }
}

/// A grid of panels under one legend.
pub struct Figure {
    pub title: &'static str,
    /// Row by row; `None` leaves a gap.
    pub panels: Vec<Option<Panel>>,
    pub columns: usize,
    /// The width and height of each panel, in pixels.
    pub panel_size: (f64, f64),
    /// Lines under the grid that say what was left out.
    pub notes: Vec<String>,
}

impl Figure {
    /// Up to `most_columns` panels a row, and larger ones if they are few.
    pub fn grid(title: &'static str, panels: Vec<Panel>, most_columns: usize) -> Self {
        let rows = panels.len().div_ceil(most_columns).max(1);
        let columns = panels.len().div_ceil(rows).max(1);
        let panel_size = match (columns, rows) {
            (1, 1) => (720.0, 400.0),
            (_, 1) => (960.0 / columns as f64, 300.0),
            _ => (960.0 / columns as f64, 220.0),
        };
        let panels = panels.into_iter().map(Some).collect();
        Self { title, panels, columns, panel_size, notes: Vec::new() }
    }

    pub fn note(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.notes.extend(notes);
        self
    }
}
