//! The one error type of the crate.

use std::fmt;
use std::path::PathBuf;

use crate::chain::Chain;
use crate::check::Statistic;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each message names the value at fault and a remedy.
#[derive(thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A setting or an argument has a value that cannot be used.
    #[error("{name} is {value}: {remedy}")]
    InvalidArgument {
        /// The setting or argument.
        name: String,
        /// The value it was given.
        value: String,
        /// What it must be instead.
        remedy: String,
    },

    /// No parameter or statistic has this name.
    #[error("nothing is named `{name}`: choose from {known}")]
    UnknownName {
        /// The name that was asked for.
        name: String,
        /// The few names that are nearest to it.
        known: String,
    },

    /// A statement of a [`Model`](crate::model::Model) has a mistake.
    #[error(
        "invalid model{}: {cause}",
        variable.as_ref().map(|name| format!(", at `{name}`")).unwrap_or_default()
    )]
    InvalidModel {
        /// The variable at fault; `None` for an expression that no statement uses.
        variable: Option<String>,
        /// What is wrong, and what to change.
        cause: String,
    },

    /// A formula or a prior of a [`regression`](crate::regression) has a mistake.
    #[error("{cause}\n{}", underlined(formula, span))]
    InvalidFormula {
        /// The whole text.
        formula: String,
        /// The bytes of it that are at fault.
        span: std::ops::Range<usize>,
        /// What is wrong, and what to change.
        cause: String,
    },

    /// The density returned an error, which ends the run.
    #[error("the density failed at {point}: {source}")]
    Density {
        /// Where it was evaluated.
        point: String,
        /// The density's own error.
        source: Box<dyn std::error::Error + Send + Sync>,
    },

    /// The density gave two values at one point, and samplers would be biased by that.
    #[error(
        "the log density was {} and then {} at {point}: make it a function of the parameters alone, \
         or use `noisy_density` if it is the log of an unbiased random estimate", values[0], values[1]
    )]
    NoisyDensity {
        /// Where it was evaluated.
        point: String,
        /// The two values.
        values: [f64; 2],
    },

    /// A sampler cannot stand at this point.
    #[error("{cause}")]
    InvalidPoint {
        /// What is wrong with the point.
        cause: String,
    },

    /// A chain has no valid starting point.
    #[error("chain {chain} cannot start: {cause}")]
    InvalidStart {
        /// The chain's number, from 0.
        chain: usize,
        /// What is wrong with the start that was given or tried.
        cause: String,
    },

    /// The sampler needs a gradient and the density has none.
    #[error(
        "{sampler} needs a gradient and this density has none: have one made by \
         `density_with_autodiff` or a `Model`, supply one with `density_with_gradient`, or use \
         `sample`, `Slice` or `RandomWalk`"
    )]
    NoGradient {
        /// The sampler that asked.
        sampler: &'static str,
    },

    /// The density does not fall off in some direction, so it has no finite integral.
    #[error(
        "the density looks improper: {symptom}; give every parameter a proper prior, or bounds"
    )]
    Improper {
        /// What gave it away.
        symptom: String,
    },

    /// Every prior is proper, but the posterior is wider than numbers can follow.
    #[error(
        "the posterior is too wide to sample: {symptom}; give tighter priors, or work in larger units"
    )]
    TooWide {
        /// What gave it away.
        symptom: String,
    },

    /// No step is small enough to be accepted.
    #[error(
        "the step size collapsed to zero at {point}: the density is discontinuous there, or a \
         gradient of your own is wrong; declare hard limits as constraints, or use `Slice`"
    )]
    StepSizeCollapsed {
        /// Where the chain stood.
        point: String,
    },

    /// A loop of the slice sampler reached its limit.
    #[error("the slice sampler's {stage} loop reached its limit along {direction}: {remedy}")]
    SliceLimit {
        /// The loop.
        stage: &'static str,
        /// The parameter that the direction of the update mostly follows.
        direction: String,
        /// The likely cause and its cure.
        remedy: &'static str,
    },

    /// The blocks of a Gibbs sampler do not fit the target.
    #[error("invalid Gibbs blocks: {cause}")]
    InvalidBlocks {
        /// The parameter at fault and what to change.
        cause: String,
    },

    /// [`Tempering`](crate::sampler::Tempering) has no distribution to start from.
    #[error(
        "tempering needs a reference distribution, and {cause}, or supply one, as in \
         `.reference(Reference::normal(0.0, 10.0))`"
    )]
    NoReference {
        /// Why neither a prior nor the uniform distribution will do.
        cause: String,
    },

    /// A [`Reference`](crate::sampler::Reference) is improper or does not fit the target.
    #[error("the reference distribution cannot be used: {cause}")]
    InvalidReference {
        /// What is wrong with it, and the remedy.
        cause: String,
    },

    /// An estimate of the evidence would be wrong here.
    #[error("the evidence cannot be estimated, as {reason}")]
    NoEvidence {
        /// The condition that does not hold, and the remedy.
        reason: String,
    },

    /// A [`Check`](crate::check::Check) found that the sampler changes the distribution.
    #[error(
        "the sampler does not keep its target: {statistic} changed by {z_score:+.1} standard \
         errors, where chance allows {limit:.1}; check the proposal's density, the conditionals, \
         and that the exact draws fit the density"
    )]
    NotInvariant {
        /// The statistic that changed most.
        statistic: Statistic,
        /// Its change, in standard errors.
        z_score: f64,
        /// The largest change that passes.
        limit: f64,
    },

    /// A [`Check`](crate::check::Check) found that the sampler stays where it starts.
    #[error("the sampler hardly moves `{name}`: mend its step, or give the check more `steps`")]
    NotMoving {
        /// The first element that stays put.
        name: String,
    },

    /// A function that is being integrated returned NaN or an infinity.
    #[error("{function} is {value} at {point}: make it finite there, or leave that region out")]
    NotFinite {
        /// The function at fault.
        function: &'static str,
        /// What it returned.
        value: f64,
        /// Where it was evaluated.
        point: String,
    },

    /// Too few draws of an importance sample carry weight for an estimate to be made.
    #[error(
        "the importance weights are worth {ess:.1} draws: move the proposal onto the target, \
         widen it, or take more draws"
    )]
    DegenerateWeights {
        /// The effective sample size of the weights.
        ess: f64,
    },

    /// A finite Markov chain has more than one stationary distribution.
    #[error(
        "the stationary distribution is not unique: states {} and {} lead to no common state; \
         connect them, or study each part as a chain of its own", states[0], states[1]
    )]
    StationaryNotUnique {
        /// Two states from which the chain ends in different closed classes.
        states: [usize; 2],
    },

    /// A finite Markov chain cycles, so its distribution does not settle.
    #[error(
        "the chain has period {period}, so it cycles instead of settling: give some state that \
         it keeps visiting a chance of staying put"
    )]
    Periodic {
        /// The number that divides the length of every round trip.
        period: usize,
    },

    /// The density has no highest point, so there is no MAP estimate.
    #[error(
        "no MAP estimate: the density {symptom}, at `{name}` = {value:e}; use the EAP, the median \
         or the marginal mode"
    )]
    NoMode {
        /// The parameter that the optimiser followed.
        name: String,
        /// Its value where the optimiser ended.
        value: f64,
        /// What the density does there.
        symptom: String,
    },

    /// No approximation can be trusted on this target.
    #[error("the target has no approximation that can be trusted, as {cause}; use `sample`")]
    NoApproximation {
        /// Why not.
        cause: String,
    },

    /// Control variates would give a wrong estimate here.
    #[error("there is no variance-reduced EAP, as {reason}; the plain `eap` needs none of this")]
    NoControlVariates {
        /// The condition that does not hold.
        reason: String,
    },

    /// A model or a call needs more memory than the process can get. It has not asked for it.
    #[error("{job} would not fit in memory, as it takes about {} MB more: {remedy}", bytes / 1_000_000)]
    OutOfMemory {
        /// What was to be made.
        job: String,
        /// Roughly what it needs.
        bytes: usize,
        /// How to need less.
        remedy: &'static str,
    },

    /// A sampler's state cannot be saved or restored.
    #[error("the sampler's state cannot be saved or restored: {cause}")]
    State {
        /// What the encoder reported.
        cause: String,
    },

    /// The system could not read or write a file. A failed write leaves the old file whole.
    #[error("cannot {action} {}: {source}", path.display())]
    Io {
        /// `read` or `write`.
        action: &'static str,
        /// The file or folder.
        path: PathBuf,
        /// What the system reported.
        source: std::io::Error,
    },

    /// A file does not hold a table of draws or data, or not one that can be read without guessing.
    #[error(
        "{}{}{}: {cause}",
        path.display(),
        line.map_or(String::new(), |line| format!(", line {line}")),
        column.map_or(String::new(), |column| format!(", column {column}"))
    )]
    InvalidTable {
        /// The file.
        path: PathBuf,
        /// The line at fault, from 1, if it is one line.
        line: Option<usize>,
        /// The column of the table at fault, from 1, if it is one column.
        column: Option<usize>,
        /// What is wrong there, and the remedy.
        cause: String,
    },

    /// A hand-written gradient is not the slope of its log density.
    #[error(
        "the gradient by `{name}` does not match the log density: at {point} it gives a slope of \
         {given:.4e} where finite differences give {measured:.4e} (on the unconstrained scale); \
         correct it or, if it is meant to be approximate, add `.check_gradient(false)`"
    )]
    WrongGradient {
        /// The parameter or element whose derivative is wrong.
        name: String,
        /// The slope that follows from the gradient.
        given: f64,
        /// The slope of the log density.
        measured: f64,
        /// Where they were compared.
        point: String,
    },

    /// A checkpoint or an earlier chain was not made by this target, sampler and settings.
    #[error(
        "cannot resume: {cause}; put that back as it was, or start afresh (with another path, if \
         there is a checkpoint)"
    )]
    CannotResume {
        /// What differs.
        cause: String,
    },

    /// A file is damaged, is no checkpoint, or has a format from a later release.
    #[error("{} cannot be read as a checkpoint: {cause}", path.display())]
    InvalidCheckpoint {
        /// The file, which is left as it is.
        path: PathBuf,
        /// What is wrong with it, and the remedy.
        cause: String,
    },

    /// Another run is writing to the checkpoint.
    #[error(
        "the checkpoint {} is in use by another run: wait for that, or choose another path",
        path.display()
    )]
    CheckpointInUse {
        /// The file.
        path: PathBuf,
    },

    /// A checkpoint could not be written, so the run stopped. Its earlier saves are whole.
    #[error("{source}; the run has stopped, and goes on from its last save once that is mended")]
    CheckpointFailed {
        /// Why the write failed.
        source: Box<Error>,
        /// All draws so far, saved or not. A run can resume from them.
        chain: Box<Chain>,
    },

    /// Checkpoints do not hold different chains of the same run.
    #[error("cannot merge {}: {cause}", path.display())]
    CannotMerge {
        /// The first file that does not fit.
        path: PathBuf,
        /// How it does not, and the remedy.
        cause: String,
    },

    /// Another process of a cluster met an error.
    #[error("on rank {rank}: {message}")]
    Rank {
        /// The process's MPI rank.
        rank: usize,
        /// The message of its error.
        message: String,
    },

    /// A call under a [`Control`](crate::run::Control) was cancelled.
    #[error("the work was cancelled")]
    Cancelled,

    /// A call under a [`Control`](crate::run::Control) reached its time limit.
    #[error("the work reached its time limit: allow more time")]
    TimeLimit,

    /// Your code panicked.
    #[error("panic: {message}")]
    Panic {
        /// The panic's message.
        message: String,
    },

    /// One chain stopped with an error. What was drawn until then is kept.
    #[error("chain {number} failed: {source}")]
    ChainFailed {
        /// The chain's number, from 0.
        number: usize,
        /// Why it stopped.
        source: Box<Error>,
        /// The draws of all chains so far.
        chain: Box<Chain>,
    },

    /// A run without a set number of draws ended without passing the convergence checks.
    #[error("the run did not converge:\n{cause}")]
    NotConverged {
        /// The failed checks, one a line.
        cause: String,
        /// The draws, to inspect or to continue from.
        chain: Box<Chain>,
    },
}

impl Error {
    pub(crate) fn invalid(
        name: impl fmt::Display,
        value: impl fmt::Display,
        remedy: impl fmt::Display,
    ) -> Self {
        Self::InvalidArgument {
            name: name.to_string(),
            value: value.to_string(),
            remedy: remedy.to_string(),
        }
    }

    pub(crate) fn unknown<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Self {
        Self::UnknownName { name: name.to_owned(), known: nearest(name, known) }
    }

    #[cfg(any(feature = "checkpoint", feature = "csv", feature = "plot", feature = "zarr"))]
    pub(crate) fn io(action: &'static str, path: &std::path::Path, source: std::io::Error) -> Self {
        Self::Io { action, path: path.to_owned(), source }
    }

    /// The draws that a failed or unconverged run still made.
    pub fn into_chain(self) -> Option<Chain> {
        match self {
            Self::ChainFailed { chain, .. }
            | Self::NotConverged { chain, .. }
            | Self::CheckpointFailed { chain, .. } => Some(*chain),
            _ => None,
        }
    }
}

/// `main` prints a returned error with `Debug`, so that must be the readable message.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

/// Joins the first few items with commas, so that a message stays short.
pub(crate) fn list(items: impl IntoIterator<Item = String>) -> String {
    const SHOWN: usize = 8;
    let mut items: Vec<String> = items.into_iter().take(SHOWN + 1).collect();
    if let Some(extra) = items.get_mut(SHOWN) {
        *extra = "...".to_owned();
    }
    items.join(", ")
}

/// The text around some bytes on one line, and marks under those on the next.
fn underlined(text: &str, span: &std::ops::Range<usize>) -> String {
    const REACH: usize = 60;
    let letters = |part: Option<&str>| {
        Vec::from_iter(part.unwrap_or_default().replace(char::is_control, " ").chars())
    };
    let mut before = letters(text.get(..span.start));
    let mut rest = letters(text.get(span.start..));
    let marked = letters(text.get(span.clone())).len().clamp(1, REACH);
    if before.len() > REACH {
        before.splice(..before.len() - REACH, "...".chars());
    }
    if rest.len() > marked + REACH {
        rest.splice(marked + REACH.., "...".chars());
    }
    let line = String::from_iter(before.iter().chain(&rest));
    format!("  {line}\n  {}{}", " ".repeat(before.len()), "^".repeat(marked))
}

/// A list of the known names that are most like this one, the nearest first.
pub(crate) fn nearest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> String {
    // Comparing costs the product of two lengths.
    let short = |text: &str| String::from_iter(text.chars().take(60)).to_lowercase();
    let (name, mut ranked) = (short(name), Vec::new());
    for known in known.into_iter().take(200_000) {
        let distance = strsim::osa_distance(&name, &short(known.as_ref()));
        ranked.insert(ranked.partition_point(|x: &(usize, S)| x.0 <= distance), (distance, known));
        ranked.truncate(9);
    }
    list(ranked.iter().map(|(_, name)| format!("`{}`", name.as_ref())))
}

/// Checks that a setting is a finite number above zero.
pub(crate) fn require_positive(name: &str, value: f64) -> Result<()> {
    if value > 0.0 && value.is_finite() {
        return Ok(());
    }
    Err(Error::invalid(name, value, "give a finite number above 0"))
}

/// Checks that a setting lies strictly between 0 and 1.
pub(crate) fn require_fraction(name: &str, value: f64) -> Result<()> {
    if value > 0.0 && value < 1.0 {
        return Ok(());
    }
    Err(Error::invalid(name, value, "give a fraction above 0 and below 1"))
}

/// Checks that a count lies in `least..=most`.
pub(crate) fn require_count(name: &str, value: usize, least: usize, most: usize) -> Result<()> {
    if (least..=most).contains(&value) {
        return Ok(());
    }
    Err(Error::invalid(name, value, format!("give a number from {least} to {most}")))
}
