//! Just enough SVG for panels with axes. The ground is white, so that a figure reads on any page.

use std::fmt::Write;

use super::numbers::signed;

pub const WIDTH: f64 = 1000.0;
pub const INK: &str = "#1b2330";
const RULE: &str = "#dfe4ea";

/// Okabe and Ito's colours, which most people with colour blindness can tell apart.
pub const COLOURS: [&str; 5] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00"];

pub type Point = [f64; 2];

#[derive(Default)]
pub struct Canvas(String);

#[derive(Clone, Copy)]
pub enum Scale {
    /// From and to, and the step between ticks.
    Linear(f64, f64, f64),
    /// From one power of ten to another.
    Decades(i32, i32),
}

impl Scale {
    /// The decades that hold the values, down to `floor`. Smaller values are drawn there.
    pub fn decades([low, high]: [f64; 2], floor: i32) -> Self {
        let low = (low.log10().floor() as i32).clamp(floor, 8);
        Self::Decades(low, (high.log10().ceil() as i32).clamp(low + 1, 9))
    }

    /// How far along a value is, from 0 to 1.
    fn share(self, value: f64) -> f64 {
        match self {
            Self::Linear(low, high, _) => (value - low) / (high - low),
            Self::Decades(low, high) => (value.log10() - f64::from(low)) / f64::from(high - low),
        }
        .clamp(0.0, 1.0)
    }

    fn ticks(self) -> Vec<(f64, String)> {
        match self {
            Self::Linear(low, high, step) => {
                let places = (0..3)
                    .find(|&places| (step * 10f64.powi(places) % 1.0).abs() < 1e-9)
                    .unwrap_or(3);
                let tick = |at| {
                    (
                        low + f64::from(at) * step,
                        signed(low + f64::from(at) * step, places as usize),
                    )
                };
                (0..=((high - low) / step).round() as u32)
                    .map(tick)
                    .collect()
            }
            Self::Decades(low, high) => {
                let tick = |power| {
                    (
                        10f64.powi(power),
                        format!("{:.*}", (-power).max(0) as usize, 10f64.powi(power)),
                    )
                };
                (low..=high).map(tick).collect()
            }
        }
    }
}

/// The plotting area of one chart.
#[derive(Clone, Copy)]
pub struct Panel {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
    pub scale: Scale,
}

impl Panel {
    /// The left or right half of the figure.
    pub fn half(column: usize, top: f64, height: f64, scale: Scale) -> Self {
        Self {
            left: 62.0 + column as f64 * WIDTH / 2.0,
            top,
            width: WIDTH / 2.0 - 78.0,
            height,
            scale,
        }
    }

    pub fn y(&self, value: f64) -> f64 {
        self.top + self.height * (1.0 - self.scale.share(value))
    }

    pub fn at(&self, across: Scale, [x, y]: Point) -> Point {
        [self.left + self.width * across.share(x), self.y(y)]
    }

    pub fn bottom(&self) -> f64 {
        self.top + self.height
    }
}

impl Canvas {
    /// `anchor` is `start`, `middle` or `end`.
    pub fn text(&mut self, [x, y]: Point, anchor: &str, text: &str) {
        _ = writeln!(
            self.0,
            r#"<text x="{x:.1}" y="{y:.1}" text-anchor="{anchor}">{}</text>"#,
            maud::html! { (text) }.0
        );
    }

    pub fn title(&mut self, [x, y]: Point, text: &str) {
        _ = writeln!(
            self.0,
            r#"<text x="{x:.1}" y="{y:.1}" font-size="14" font-weight="600">{}</text>"#,
            maud::html! { (text) }.0
        );
    }

    pub fn line(&mut self, points: &[Point], colour: &str, width: f64) {
        let points: Vec<_> = points
            .iter()
            .map(|[x, y]| format!("{x:.1},{y:.1}"))
            .collect();
        let points = points.join(" ");
        _ = writeln!(
            self.0,
            r#"<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="{width}"/>"#
        );
    }

    pub fn rectangle(&mut self, [x, y]: Point, [width, height]: Point, colour: &str, opacity: f64) {
        let place = format!(r#"x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}""#);
        _ = writeln!(
            self.0,
            r#"<rect {place} fill="{colour}" fill-opacity="{opacity:.2}"/>"#
        );
    }

    pub fn dot(&mut self, [x, y]: Point, radius: f64, colour: &str, opacity: f64) {
        let place = format!(r#"cx="{x:.1}" cy="{y:.1}" r="{radius}""#);
        _ = writeln!(
            self.0,
            r#"<circle {place} fill="{colour}" fill-opacity="{opacity:.2}"/>"#
        );
    }

    pub fn image(&mut self, [x, y]: Point, [width, height]: Point, url: &str) {
        _ = writeln!(
            self.0,
            r#"<image x="{x}" y="{y}" width="{width}" height="{height}" href="{url}"/>"#
        );
    }

    /// The title, the rules and their labels.
    pub fn panel(&mut self, panel: &Panel, title: &str) {
        self.title([panel.left, panel.top - 12.0], title);
        for (value, label) in panel.scale.ticks() {
            let y = panel.y(value);
            self.line(&[[panel.left, y], [panel.left + panel.width, y]], RULE, 1.0);
            self.text([panel.left - 6.0, y + 4.0], "end", &label);
        }
    }

    /// A numbered axis along the foot of a panel.
    pub fn across(&mut self, panel: &Panel, scale: Scale, title: &str) {
        for (value, label) in scale.ticks() {
            let [x, _] = panel.at(scale, [value, 1.0]);
            self.line(&[[x, panel.top], [x, panel.bottom()]], RULE, 1.0);
            self.text([x, panel.bottom() + 16.0], "middle", &label);
        }
        self.text(
            [panel.left + panel.width / 2.0, panel.bottom() + 34.0],
            "middle",
            title,
        );
    }

    /// Each entry has a label, a colour and an opacity.
    pub fn legend(
        &mut self,
        [mut x, y]: Point,
        entries: impl IntoIterator<Item = (String, &'static str, f64)>,
    ) {
        for (label, colour, opacity) in entries {
            self.rectangle([x, y - 10.0], [12.0, 12.0], colour, opacity);
            self.text([x + 17.0, y], "start", &label);
            x += 34.0 + 6.6 * label.chars().count() as f64;
        }
    }

    pub fn finish(self, height: f64) -> String {
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
             viewBox=\"0 0 {WIDTH} {height}\" font-family=\"system-ui, sans-serif\" \
             font-size=\"12\" fill=\"{INK}\">\n<rect width=\"100%\" height=\"100%\" \
             fill=\"#fff\"/>\n{}</svg>\n",
            self.0
        )
    }
}
