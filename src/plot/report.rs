//! One HTML page that says whether a run can be trusted, and shows why.

use std::collections::HashSet;
use std::fmt;
use std::path::Path;

use super::choice::{Choice, blamed};
use super::mixing::Comparison;
use super::{Plot, forest, histogram, pairs, printable};
use crate::Result;
use crate::atomic;
use crate::chain::{Chain, HEADINGS, Summary};
use crate::density::Measure;
use crate::diagnostics::Verdict;
use crate::math::digits::rounded;
use crate::math::order::sorted_by;

const MOST_ROWS: usize = 2000;
const MOST_CHAINS: usize = 64;
/// Fewer than the plot by itself may have, so that the page stays small.
const MOST_PAIRED: usize = 4;

/// What [`Chain::report`] returns: a page that needs no other file and no network.
#[derive(Clone, PartialEq)]
pub struct Report {
    /// The HTML above the plots, and below them.
    parts: [String; 2],
    /// Each with a hint on how to read it.
    plots: Vec<(Plot, String)>,
}

impl Chain {
    /// A page with the verdict and the warnings, the summary, the plots, and how the run was made.
    ///
    /// ```
    /// # use ergodic::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// let target = density(2, |x| -0.5 * (x[0] * x[0] + x[1] * x[1]));
    /// let chain = Slice::new().on(&target).seed(1).run()?;
    /// chain.report().save(folder.path().join("report.html"))?;
    /// # Ok::<(), ergodic::Error>(())
    /// ```
    pub fn report(&self) -> Report {
        let summary = self.summary();
        let choose = |most| Choice::given(self, most, &summary.warnings);
        let choice = choose(histogram::MOST_PANELS);
        let comparison = Comparison::new(&choice);
        let if_several = |plot: &dyn Fn() -> Plot| (self.quantities.len() > 1).then(plot);
        let plots = [
            (
                Some(histogram::figure(&choice).render_of(self)),
                "What the draws say about each quantity by itself.",
            ),
            (
                if_several(&|| forest::figure(&choose(forest::MOST_ROWS)).render_of(self)),
                "The quantities side by side.",
            ),
            (
                Some(comparison.trace().render_of(self)),
                "Healthy chains overlap in one level band. A flat stretch is a chain that was stuck.",
            ),
            (
                (self.chain_count() > 1).then(|| comparison.rank().render_of(self)),
                "Chains that agree have flat histograms. A slope means another location, and a hump \
                 or a dip another spread.",
            ),
            (
                Some(comparison.autocorrelation().render_of(self)),
                "The sooner it falls to zero, the more each draw is worth.",
            ),
            (
                if_several(&|| pairs::figure(&choose(MOST_PAIRED)).render_of(self)),
                "Ridges and funnels slow a sampler. Divergences, if any, gather where it cannot go.",
            ),
            (
                self.plot_energy().ok(),
                "If the changes are much narrower than the energy, the tails are explored slowly.",
            ),
        ];
        let plots = plots.into_iter().filter_map(|(plot, hint)| Some((plot?, hint.to_owned())));
        let parts = [verdict(self, &summary) + &estimates(&summary), method(self)];
        Report { parts, plots: plots.collect() }
    }
}

impl Report {
    /// Adds a plot after the others, such as a predictive check, with a caption in plain text.
    #[must_use]
    pub fn with_plot(mut self, plot: Plot, caption: &str) -> Self {
        self.plots.push((plot, caption.to_owned()));
        self
    }

    /// Adds a section above the plots, with a paragraph for each line of the notes.
    pub(super) fn with_section(mut self, heading: &str, notes: &[String]) -> Self {
        self.parts[0] += &format!("<h2>{heading}</h2>\n");
        for line in notes.iter().flat_map(|note| note.lines()) {
            self.parts[0] += &format!("<p>{}</p>\n", prose(line));
        }
        self
    }

    /// The page.
    pub fn html(&self) -> String {
        let figure = |(plot, hint): &(Plot, String)| {
            format!("<figure>{}<figcaption>{}</figcaption></figure>\n", plot.svg, escape(hint))
        };
        let ([above, below], style) = (&self.parts, include_str!("report.css"));
        let figures: String = self.plots.iter().map(figure).collect();
        format!(
            "<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <meta http-equiv=\"Content-Security-Policy\" \
             content=\"default-src 'none'; style-src 'unsafe-inline'\">\n\
             <title>MCMC report</title>\n<style>\n{style}</style>\n<h1>MCMC report</h1>\n\
             {above}<h2>Plots</h2>\n{figures}{below}</html>\n"
        )
    }

    /// Writes the page. If the write fails, an old file stays whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        atomic::write(path.as_ref(), |out| out.write_all(self.html().as_bytes()))
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Report").field("plots", &self.plots).finish_non_exhaustive()
    }
}

/// Text for the inside of an element.
fn escape(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// A message whose backticks mark code.
fn prose(text: &str) -> String {
    let pieces = text.split('`').map(escape).enumerate();
    pieces
        .map(|(at, piece)| if at % 2 == 1 { format!("<code>{piece}</code>") } else { piece })
        .collect()
}

fn verdict(chain: &Chain, summary: &Summary) -> String {
    let (class, heading) = match summary.warnings.is_empty() {
        true => ("", "No sign of trouble."),
        false if chain.view().approximation().is_some() => {
            (" caution", "These draws are approximate.")
        }
        false if matches!(chain.view().verdict(1), Verdict::Converged { .. }) => {
            (" caution", "The run converged, with warnings.")
        }
        false => (" failed", "Do not rely on these estimates."),
    };
    let rows = || summary.rows.iter();
    let r_hat = rows().filter_map(|row| row.r_hat).reduce(f64::max);
    let ess = rows().flat_map(|row| [row.ess_bulk, row.ess_tail]).flatten().reduce(f64::min);
    let facts = [
        Some(format!("Chains: {}. Draws: {}.", chain.chain_count(), chain.total_draws())),
        r_hat.map(|r_hat| format!("Highest R-hat: {r_hat:.3}.")),
        ess.map(|ess| format!("Lowest effective sample size: {}.", ess.floor())),
        chain
            .view()
            .measured(Measure::Divergent)
            .map(|_| format!("Divergences: {}.", chain.counts().divergences)),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" ");
    let items = summary
        .warnings
        .iter()
        .map(|warning| format!("<li>{}</li>\n", prose(&warning.to_string())));
    let items: String = items.collect();
    let list = if items.is_empty() { items } else { format!("<ul>\n{items}</ul>") };
    format!(
        "<section class=\"verdict{class}\"><strong>{heading}</strong>\n<p>{facts}</p>\n{list}</section>\n"
    )
}

/// Each row has its cells, and whether it stands out.
fn table(headings: &[&str], rows: impl Iterator<Item = (Vec<String>, bool)>) -> String {
    let head: String = headings.iter().map(|text| format!("<th>{}", escape(text))).collect();
    let row = |(cells, is_blamed): (Vec<String>, bool)| {
        let cells: String = cells.iter().map(|text| format!("<td>{}", escape(text))).collect();
        format!("<tr{}>{cells}\n", if is_blamed { " class=\"blamed\"" } else { "" })
    };
    let body: String = rows.map(row).collect();
    format!("<div class=\"scroll\"><table>\n<thead><tr>{head}\n<tbody>\n{body}</table></div>\n")
}

fn estimates(summary: &Summary) -> String {
    let suspects: HashSet<&String> = summary.warnings.iter().flat_map(blamed).collect();
    let count = summary.rows.len();
    let is_suspect = |k: usize| suspects.contains(&summary.rows[k].name);
    let mut shown = summary.shown.clone().unwrap_or_else(|| (0..count).collect());
    let listed: HashSet<usize> = shown.iter().copied().collect();
    shown.extend((0..count).filter(|&k| is_suspect(k) && !listed.contains(&k)));
    let mut places = sorted_by(0..shown.len(), |&place| f64::from(!is_suspect(shown[place])));
    places.truncate(MOST_ROWS);
    places.sort_unstable();
    let shown = Vec::from_iter(places.into_iter().map(|place| shown[place]));
    let rows = shown.iter().map(|&index| &summary.rows[index]);
    let rows = rows.map(|row| {
        ([std::slice::from_ref(&row.name), &row.cells()].concat(), suspects.contains(&row.name))
    });
    let mut hint =
        "mean is the EAP, mcse its Monte Carlo error, and ess an effective sample size.".to_owned();
    if !suspects.is_empty() {
        hint += " A warning names the rows marked *.";
    }
    if count > MOST_ROWS {
        hint += &format!(" The table has {MOST_ROWS} of {count} quantities.");
    }
    let table = table(&[&["quantity"], &HEADINGS[..]].concat(), rows);
    format!("<h2>Estimates</h2>\n{table}<p class=\"hint\">{hint}</p>\n")
}

fn method(chain: &Chain) -> String {
    let mut facts = match &chain.provenance {
        Some(run) => vec![
            ("Sampler", format!("`{}`", run.sampler)),
            ("Seed", run.seed.to_string()),
            ("Transitions a draw", run.thin.to_string()),
            ("Stopped as", run.stop.to_string()),
            (
                "Density evaluations",
                (chain.counts().evaluations + chain.warmup_counts().evaluations).to_string(),
            ),
        ],
        None if chain.view().approximation().is_some() => {
            vec![("Source", "`approximate`, with no Markov chain".to_owned())]
        }
        None => {
            vec![("Source", "imported draws, so the sampler and the seed are unknown".to_owned())]
        }
    };
    facts.push(("Report by", concat!("ergodic ", env!("CARGO_PKG_VERSION")).to_owned()));
    if chain.chain_count() > MOST_CHAINS {
        facts.push((
            "Chains",
            format!("{}, of which {MOST_CHAINS} are listed", chain.chain_count()),
        ));
    }
    let facts: String =
        facts.iter().map(|(term, text)| format!("<dt>{term}<dd>{}\n", prose(text))).collect();

    let mean = |measure, index: usize| {
        let mean = chain
            .view()
            .measured(measure)
            .map_or(f64::NAN, |chains| crate::stats::mean(&[chains[index]]));
        rounded(mean, mean)
    };
    let rows = chain.traces.iter().take(MOST_CHAINS).enumerate().map(|(index, trace)| {
        let cells = [
            trace.number.to_string(),
            trace.tuning.method.clone(),
            trace.warmup.to_string(),
            trace.len().to_string(),
            mean(Measure::Acceptance, index),
            mean(Measure::StepSize, index),
            trace.counts.divergences.to_string(),
        ];
        (cells.to_vec(), false)
    });
    let headings =
        ["chain", "method", "warm-up", "draws", "acceptance", "step size", "divergences"];
    format!("<h2>How the run was made</h2>\n<dl>\n{facts}</dl>\n{}", table(&headings, rows))
}
