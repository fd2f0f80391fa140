//! Progress bars on the terminal.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::time::Duration;

use indicatif::{HumanDuration, MultiProgress, ProgressBar, ProgressStyle};

use super::progress::{Phase, Progress};

/// A shorter run shows nothing.
const QUIET: Duration = Duration::from_secs(1);
/// Chains take turns, so the first few stand for all.
const MOST_BARS: usize = 16;

/// A bar for each chain. They are cleared when dropped.
#[derive(Default)]
pub(super) struct Bars {
    screen: Option<MultiProgress>,
    chains: BTreeMap<usize, Line>,
}

struct Line {
    /// `None` until it is on the screen.
    bar: Option<ProgressBar>,
    /// The first report of the current phase, from which the rate is reckoned.
    first: Progress,
    latest: Progress,
}

impl Bars {
    pub fn on_terminal() -> Option<Self> {
        std::io::stderr().is_terminal().then(Self::default)
    }

    pub fn show(&mut self, now: Progress) {
        if self.chains.len() == MOST_BARS && !self.chains.contains_key(&now.chain) {
            return;
        }
        let line =
            self.chains.entry(now.chain).or_insert(Line { bar: None, first: now, latest: now });
        if line.first.phase != now.phase {
            line.first = now;
        }
        line.latest = now;
        if now.elapsed < QUIET {
            return;
        }
        let screen = self.screen.get_or_insert_with(MultiProgress::new);
        for (place, line) in self.chains.values_mut().enumerate() {
            if line.bar.is_some() && line.latest.chain != now.chain {
                continue;
            }
            let Progress { chain, phase, done, total, .. } = line.latest;
            let figures = figures(&line.first, &line.latest);
            let bar = line.bar.get_or_insert_with(|| screen.insert(place, new_bar()));
            let phase = if phase == Phase::Warmup { "warm-up " } else { "sampling" };
            bar.set_prefix(format!("chain {chain:<2} {phase}"));
            bar.update(|state| {
                state.set_len(total.unwrap_or(usize::MAX) as u64);
                state.set_pos(done as u64);
            });
            bar.set_message(figures);
        }
    }
}

fn new_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{prefix} [{bar:12}] {wide_msg}");
    ProgressBar::hidden().with_style(style.expect("the template is valid").progress_chars("=> "))
}

/// The count, the divergences, the rate and the time left, as far as they are known.
fn figures(first: &Progress, now: &Progress) -> String {
    let mut parts = vec![match now.total {
        Some(total) => format!("{}/{total}", now.done),
        None => now.done.to_string(),
    }];
    if now.phase == Phase::Sampling {
        parts.push(format!("{} divergent", now.divergences));
    }
    if now.done > first.done && now.total != Some(now.done) {
        let rate = (now.done - first.done) as f64 / (now.elapsed - first.elapsed).as_secs_f64();
        parts.push(format!("{rate:.*}/s", if rate < 10.0 { 2 } else { 0 }));
        let left = now.total.map(|total| total.saturating_sub(now.done) as f64 / rate);
        let left = left.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        parts.extend(left.map(|left| format!("{:#} left", HumanDuration(left))));
    }
    parts.join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_rate_and_the_time_left_count_only_what_this_run_did() {
        let (phase, total, elapsed) = (Phase::Sampling, Some(8000), Duration::from_secs(1));
        let first = Progress { chain: 0, phase, done: 5000, total, divergences: 3, elapsed };
        let now = Progress { done: 6000, elapsed: Duration::from_secs(11), ..first };
        assert_eq!(figures(&first, &first), "5000/8000, 3 divergent");
        assert_eq!(figures(&first, &now), "6000/8000, 3 divergent, 100/s, 20s left");
    }
}
