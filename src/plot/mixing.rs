//! The plots that compare chains: trace, rank and autocorrelation.

use plotters::style::{Color, RGBColor};

use super::Plot;
use super::axis::{Axis, extent, short};
use super::bins::finite_sorted;
use super::choice::Choice;
use super::figure::{CHAIN_COLOURS, Figure, GREY, INK, Panel, Point, Shape};
use super::histogram::MOST_PANELS;
use crate::chain::Chain;
use crate::density::Measure;
use crate::diagnostics::Trace;
use crate::math::order::sorted_by;
use crate::stats;

const RANK_BINS: usize = 20;
/// A trace is drawn in at most this many stretches, each by its least and its greatest draw.
const STRETCHES: usize = 400;
/// From stretches this long on, the chains would hide each other, so they become bands.
const BAND_STRETCH: usize = 25;
const MOST_TICKS: usize = 150;
/// The fewest and the most lags.
const LAGS: (usize, usize) = (30, 300);

impl Chain {
    /// The draws of up to 12 quantities in the order they were made, with divergences marked.
    /// Healthy chains overlap in one level band. However long they are, no extreme is left out.
    /// A warm-up that was [kept](crate::run::Run::keep_warmup) is shown before draw 0.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["x"], vec![vec![vec![0.1], vec![0.4]]; 2])?;
    /// assert!(chain.plot_trace().svg().contains("chain 1"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_trace(&self) -> Plot {
        Comparison::new(&Choice::new(self, MOST_PANELS)).trace().render_of(self)
    }

    /// For up to 12 quantities, a histogram of the ranks that each chain's draws have among all.
    /// Chains that agree have flat ones (Vehtari and others, 2021, Bayesian Analysis 16(2)).
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["x"], vec![vec![vec![0.1], vec![0.4]]; 2])?;
    /// assert!(chain.plot_rank().svg().contains("rank of x"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_rank(&self) -> Plot {
        Comparison::new(&Choice::new(self, MOST_PANELS)).rank().render_of(self)
    }

    /// Each chain's autocorrelation of up to 12 quantities, until it has died out or to lag 300.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// let chain = Chain::from_draws(["x"], vec![(0..100).map(|x| vec![x % 7]).collect()])?;
    /// assert!(chain.plot_autocorrelation().svg().contains("lag"));
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn plot_autocorrelation(&self) -> Plot {
        Comparison::new(&Choice::new(self, MOST_PANELS)).autocorrelation().render_of(self)
    }
}

/// Some quantities, in as many chains as there are colours.
pub struct Comparison<'a> {
    choice: &'a Choice<'a>,
    /// The indices of the chains shown.
    shown: Vec<usize>,
}

impl<'a> Comparison<'a> {
    /// If there are more chains than colours, takes those whose ranks are the least even.
    pub fn new(choice: &'a Choice<'a>) -> Self {
        let mut shown: Vec<usize> = (0..choice.chain.chain_count()).collect();
        if shown.len() > CHAIN_COLOURS.len() {
            let ranks = choice.map(|index| rank_heights(&choice.chain.column(index)));
            let each = |chain: usize| ranks.iter().flat_map(move |ranks| ranks[chain]);
            let unevenness = |&chain: &usize| each(chain).map(|x| (x - 1.0).powi(2)).sum::<f64>();
            shown = sorted_by(shown, |chain| -unevenness(chain));
            shown.truncate(CHAIN_COLOURS.len());
            shown.sort_unstable();
        }
        Self { choice, shown }
    }

    /// Each chain that is shown, with its label and colour.
    fn traces(&self) -> impl Iterator<Item = (&Trace, String, RGBColor)> {
        let traces = self.shown.iter().map(|&index| &self.choice.chain.traces[index]);
        traces
            .zip(CHAIN_COLOURS)
            .map(|(trace, colour)| (trace, format!("chain {}", trace.number), colour))
    }

    fn figure(
        &self,
        title: &'static str,
        columns: usize,
        panel: impl Fn(usize, &str) -> Panel,
    ) -> Figure {
        let chain = self.choice.chain;
        let panels = self.choice.map(|index| panel(index, &short(&chain.quantities.names[index])));
        let (shown, count) = (self.shown.len(), chain.chain_count());
        let note = format!("The {shown} of {count} chains that differ most from the others.");
        Figure::grid(title, panels, columns)
            .note(self.choice.note())
            .note((shown < count).then_some(note))
    }

    pub fn trace(&self) -> Figure {
        let longest = self.traces().map(|(trace, ..)| trace.len()).max().unwrap_or(0);
        let stretch = longest.div_ceil(STRETCHES).max(1);
        let flags = self.choice.chain.view().measured(Measure::Divergent).unwrap_or_default();
        let mut divergent: Vec<usize> = (self.shown.iter().filter_map(|&index| flags.get(index)))
            .flat_map(|flags| (0..flags.len()).filter(|&draw| flags[draw] > 0.0))
            .collect();
        divergent.sort_unstable();
        divergent.dedup_by_key(|draw| *draw * MOST_TICKS / longest);

        // Warm-up is not thinned, and is drawn to the same scale in transitions.
        let thin = self.choice.chain.provenance.as_ref().map_or(1, |run| run.thin) as f64;
        let figure = self.figure("Traces", 2, |index, name| {
            let warmups = Vec::from_iter(self.traces().map(|(x, ..)| x.warmup_column(index)));
            let first = -(warmups.iter().map(Vec::len).max().unwrap_or(0) as f64) / thin;
            let draws = self.traces().flat_map(|(trace, ..)| &trace.columns[index]);
            let range = extent(draws.chain(warmups.iter().flatten()).copied());
            let mut panel = Panel::new(
                Axis::whole("draw", (first, longest.max(1) as f64)),
                Axis::around(name, range),
            );
            if first < 0.0 {
                let corners = [(first, panel.y.lower), (0.0, panel.y.upper)];
                panel.add("warm-up", Shape::Boxes, GREY.mix(0.2), corners);
            }
            for (warmup, colour) in warmups.iter().zip(CHAIN_COLOURS) {
                let points = stretches(warmup, warmup.len().div_ceil(STRETCHES).max(1));
                let line =
                    points.flat_map(extremes).map(|(x, y)| ((x - warmup.len() as f64) / thin, y));
                panel.add("", Shape::Line(0.75), colour.mix(0.7), line);
            }
            for (trace, label, colour) in self.traces() {
                let stretches = stretches(&trace.columns[index], stretch);
                if stretch < BAND_STRETCH {
                    let line = stretches.flat_map(extremes);
                    panel.add(&label, Shape::Line(0.75), colour.mix(0.7), line);
                } else {
                    let edge = |end: fn(f64, f64) -> f64| {
                        let end = move |draws: &[f64]| draws.iter().copied().fold(f64::NAN, end);
                        stretches.clone().map(move |(draws, start)| (start as f64, end(draws)))
                    };
                    let outline = edge(f64::min).chain(edge(f64::max).rev());
                    panel.add("", Shape::Polygon, colour.mix(0.18), outline);
                }
            }
            for (trace, label, colour) in self.traces() {
                let draws = &trace.columns[index];
                if stretch >= BAND_STRETCH {
                    let mean = |(draws, start)| (start as f64, stats::mean(&[draws]));
                    let means = stretches(draws, stretch).map(mean);
                    panel.add(&label, Shape::Line(1.0), colour, means);
                }
                panel.add("", Shape::Segments(2.5), colour, long_stays(draws));
            }
            let ticks = divergent.iter().map(|&draw| (draw as f64, panel.y.lower));
            panel.add("divergence", Shape::Triangles, INK, ticks.collect::<Vec<_>>());
            panel
        });
        let note = format!("Lines are the means, and bands the ranges, of every {stretch} draws.");
        figure.note((stretch >= BAND_STRETCH).then_some(note))
    }

    pub fn rank(&self) -> Figure {
        let numbers: Vec<String> =
            self.traces().map(|(trace, ..)| trace.number.to_string()).collect();
        self.figure("Ranks", 3, |index, name| {
            let ranks = rank_heights(&self.choice.chain.column(index));
            let tallest = extent(self.shown.iter().flat_map(|&chain| ranks[chain])).1;
            let unit = 0.9 / tallest.max(1.6);
            let x = Axis::new(&format!("rank of {name} (%)"), (0.0, 100.0));
            let mut panel = Panel::new(x, Axis::rows("chain", &numbers, 1));
            for (row, (&chain, colour)) in self.shown.iter().zip(CHAIN_COLOURS).enumerate() {
                let base = -(row as f64) - 0.45;
                let edge = |bin: usize| 100.0 * bin as f64 / RANK_BINS as f64;
                let tops = ranks[chain].iter().enumerate().flat_map(|(bin, height)| {
                    [edge(bin), edge(bin + 1)].map(|x| (x, base + unit * height))
                });
                panel.add(
                    "",
                    Shape::Polygon,
                    colour.mix(0.75),
                    tops.chain([(100.0, base), (0.0, base)]),
                );
                let level = [(0.0, base + unit), (100.0, base + unit)];
                panel.add("expected if the chains agree", Shape::Line(0.75), INK, level);
            }
            panel
        })
    }

    pub fn autocorrelation(&self) -> Figure {
        self.figure("Autocorrelation", 3, |index, name| {
            let of = |trace: &Trace| {
                stats::autocorrelation(&trace.columns[index], LAGS.1.min(trace.len() / 2))
            };
            let curves: Vec<_> =
                self.traces().map(|(trace, ..)| of(trace).unwrap_or(vec![1.0])).collect();
            let fades =
                |curve: &Vec<f64>| curve.iter().position(|&x| x < 0.05).unwrap_or(curve.len());
            let longest = curves.iter().map(Vec::len).fold(2, usize::max) - 1;
            let lags = (2 * curves.iter().map(fades).max().unwrap_or(0)).max(LAGS.0).min(longest);
            let least =
                extent(curves.iter().flat_map(|curve| curve.iter().take(lags + 1)).copied()).0;
            let y = Axis::around("autocorrelation", (least.min(-0.1), 1.0));
            let mut panel = Panel::new(Axis::whole("lag", (0.0, lags as f64)), y);
            let undefined = curves.iter().filter(|curve| curve.len() < 2).count();
            panel.caption = vec![match undefined {
                0 => name.to_owned(),
                _ => format!("{name} (undefined in {undefined} of {})", curves.len()),
            }];
            panel.add("", Shape::Line(0.75), GREY, [(0.0, 0.0), (lags as f64, 0.0)]);
            for ((_, label, colour), curve) in self.traces().zip(curves) {
                panel.add(
                    &label,
                    Shape::Line(1.25),
                    colour,
                    (0..=lags).map(|lag| lag as f64).zip(curve),
                );
            }
            panel
        })
    }
}

/// The draws in stretches of this length, each with the index at which it starts.
fn stretches(
    draws: &[f64],
    length: usize,
) -> impl DoubleEndedIterator<Item = (&[f64], usize)> + Clone {
    draws.chunks(length).enumerate().map(move |(index, draws)| (draws, index * length))
}

/// The ends of each long stay at one value, which other chains must not hide.
fn long_stays(draws: &[f64]) -> Vec<Point> {
    let (mut ends, mut start) = (Vec::new(), 0);
    for stay in draws.chunk_by(|a, b| a == b) {
        if stay.len() > (draws.len() / 20).max(10) {
            ends.extend([start, start + stay.len() - 1].map(|draw| (draw as f64, stay[0])));
        }
        start += stay.len();
    }
    ends
}

/// The least and the greatest of the draws from `start` on, in the order they came.
fn extremes((draws, start): (&[f64], usize)) -> impl Iterator<Item = Point> {
    let (least, greatest) = extent(draws.iter().copied());
    let [a, b] = [least, greatest].map(|end| draws.iter().position(|&x| x == end));
    [a.min(b), a.max(b)].into_iter().flatten().map(move |at| ((start + at) as f64, draws[at]))
}

/// For each chain, its draws in each bin of ranks over the number expected there. Equal draws
/// are spread evenly over the ranks they share.
fn rank_heights(chains: &[&[f64]]) -> Vec<[f64; RANK_BINS]> {
    let all = finite_sorted(chains);
    let ties = |sorted: &[f64], value: f64| {
        let below = sorted.partition_point(|&x| x < value);
        (below as f64, (sorted.partition_point(|&x| x <= value) - below) as f64)
    };
    let heights = |chain: &&[f64]| {
        let own = finite_sorted(&[chain]);
        let share_below = |bin: usize| {
            let rank = (all.len() * bin) as f64 / RANK_BINS as f64;
            let Some(&value) = all.get(rank as usize) else { return 1.0 };
            let ((below, tied), (own_below, own_tied)) = (ties(&all, value), ties(&own, value));
            (own_below + own_tied * (rank - below) / tied) / own.len() as f64
        };
        std::array::from_fn(|bin| match own.len() {
            0 => 0.0,
            _ => RANK_BINS as f64 * (share_below(bin + 1) - share_below(bin)),
        })
    };
    chains.iter().map(heights).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use approx::assert_abs_diff_eq;

    #[test]
    fn chains_that_agree_have_flat_ranks_despite_ties() {
        let heights = rank_heights(&[&[0.0, 0.0, 1.0], &[0.0, 1.0, 0.0]]).concat();
        assert_abs_diff_eq!(heights[..], [1.0; 2 * RANK_BINS][..], epsilon = 1e-12);
    }

    #[test]
    fn a_chain_above_another_has_the_upper_half_of_the_ranks() {
        let expected = [[0.0; RANK_BINS / 2], [2.0; RANK_BINS / 2]].concat();
        let heights = rank_heights(&[&[5.0, 7.0, 6.0], &[1.0, 2.0, 3.0]]);
        assert_abs_diff_eq!(heights[0][..], expected[..], epsilon = 1e-12);
    }

    #[test]
    fn a_stretch_keeps_its_extremes_in_order() {
        let points: Vec<Point> = extremes((&[1.0, 9.0, f64::NAN, -3.0, 0.0], 10)).collect();
        assert_eq!(points, [(11.0, 9.0), (13.0, -3.0)]);
    }
}
